import type { SqlResult } from "../../../schemas/forensics.ts";
import { ApiError, type Call, Transport } from "../../client/transport.ts";

export { ApiError };

const tokenKey = "fleetlog.token";

/** Not a cookie: the API then needs no defence against forged requests, and ports stay apart. */
export function storedToken(): string | null {
  return sessionStorage.getItem(tokenKey) ?? localStorage.getItem(tokenKey);
}

export function storeToken(token: string, where: Storage): void {
  forgetToken();
  where.setItem(tokenKey, token);
}

export function forgetToken(): void {
  for (const storage of [sessionStorage, localStorage]) storage.removeItem(tokenKey);
}

/** Another tab has signed in or out, and this one has no key of its own. */
export function onSignInElsewhere(listener: () => void): void {
  addEventListener("storage", ({ key }) => {
    if (key === tokenKey && !sessionStorage.getItem(tokenKey)) listener();
  });
}

/** Says `ended` when the server no longer knows the token. */
export const session = new EventTarget();

export function transportOf(token: () => string | null): Transport {
  return new Transport(location.origin, { token: () => token() ?? "none", retryForMs: 0 });
}

const transport = transportOf(storedToken);

function noteEnd(error: unknown): never {
  if (error instanceof ApiError && error.status === 401) session.dispatchEvent(new Event("ended"));
  throw error;
}

export function answerTo<T>(request: Call): Promise<{ body: T; headers: Headers }> {
  return transport.json<T>(request).catch(noteEnd);
}

export async function call<T>(request: Call): Promise<T> {
  return (await answerTo<T>(request)).body;
}

export function open(request: Call): Promise<Response> {
  return transport.open(request).catch(noteEnd);
}

/** From what Postgres has now: a page that waited for a stuck projection would show nothing. */
export async function rows<Row>(signal: AbortSignal, query: string, ...params: (string | null)[]) {
  const body = { query, params, wait: false };
  return (await call<SqlResult>({ method: "POST", path: "/v1/sql", body, signal })).rows as Row[];
}

export function failedWith(error: unknown, ...codes: ApiError["code"][]): error is ApiError {
  return error instanceof ApiError && codes.includes(error.code);
}

/** `CLASS/ID` as two parts of a path. */
export function recordPath(record: string): string {
  return record.split("/").map(encodeURIComponent).join("/");
}
