import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { OidcStart } from "../../../schemas/console.ts";
import type { CallerView, Grant, IssuedToken } from "../../../schemas/keys.ts";
import { call, failedWith, forgetToken, storedToken, storeToken, transportOf } from "./api.ts";

const pendingKey = "fleetlog.sign-in";
const stranger = transportOf(() => null);

export const Caller = createContext<CallerView>({ identity: "", grants: [] });

export function useGrant(grant: Grant): boolean {
  return useContext(Caller).grants.includes(grant);
}

async function exchange(path: string, body: unknown): Promise<void> {
  const answer = await stranger.json<IssuedToken>({ method: "POST", path, body });
  storeToken(answer.body.token, localStorage);
}

export function ticketInAddress(): string | null {
  return new URLSearchParams(location.hash.slice(1)).get("link");
}

async function redeem(ticket: string): Promise<void> {
  history.replaceState(null, "", location.pathname + location.search);
  await exchange("/console/auth/link", { ticket }).catch((error) => {
    if (!storedToken()) throw error;
  });
}

export async function startOidc(): Promise<void> {
  const path = "/console/auth/oidc/start";
  const { url, verifier } = (await stranger.json<OidcStart>({ method: "POST", path })).body;
  const back = location.pathname + location.search;
  sessionStorage.setItem(pendingKey, JSON.stringify({ verifier, back }));
  location.assign(url);
}

async function finishOidc(): Promise<void> {
  const query = location.search;
  const { verifier, back = "/console" } = JSON.parse(sessionStorage.getItem(pendingKey) ?? "{}");
  sessionStorage.removeItem(pendingKey);
  history.replaceState(null, "", back);
  if (verifier) await exchange("/console/auth/oidc/finish", { verifier, query });
  else if (!storedToken()) throw new Error("That sign-in was not started in this tab. Try again.");
}

/** Takes any sign-in out of the address, and says who is signed in. */
export async function resume(): Promise<CallerView | undefined> {
  const ticket = ticketInAddress();
  if (ticket) await redeem(ticket);
  else if (location.pathname === "/console/signed-in") await finishOidc();
  if (!storedToken()) return undefined;
  return call<CallerView>({ path: "/v1/whoami" });
}

/** The key is used as it is, so that revoking it ends the session at once. */
export async function signInWithKey(key: string, remember: boolean): Promise<CallerView> {
  if (!/^[!-~]+$/.test(key)) throw new Error("A key is one word of ASCII characters.");
  const { body } = await transportOf(() => key).json<CallerView>({ path: "/v1/whoami" });
  storeToken(key, remember ? localStorage : sessionStorage);
  return body;
}

/** The browser forgets the token even if the server cannot be told. */
export async function signOut(): Promise<void> {
  const token = storedToken();
  forgetToken();
  await transportOf(() => token)
    .json({ method: "DELETE", path: "/console/auth/session" })
    .catch((error) => {
      if (!failedWith(error, "UNAUTHENTICATED")) throw error;
    });
}
