import { addAbortListener } from "node:events";
import pRetry, { AbortError } from "p-retry";
import { FleetlogError, hasCode, messageOf } from "../../schemas/errors.ts";
import { callerHeader, lifeHeader, mintPath } from "../../schemas/minter.ts";
import type { Runtime } from "../runtime/service.ts";
import { trailText } from "../runtime/trail-text.ts";
import { type Minter, minterOf } from "./minters.ts";

/** A token is not handed out this close to its end, which leaves time for a long push. */
const marginSeconds = 600;
/** Minty does not say. Its tokens last an hour, but may not be new. */
const assumedLifeSeconds = 1500;
const tokenShape = /^[\w.~+/=-]{8,4096}$/;

/** Where the broker's GitHub credentials come from. */
export interface Tokens {
  /** Asked before every call to GitHub. It is good for some minutes more. */
  get(repository: string, signal: AbortSignal): Promise<string>;
  /** GitHub refused the token that `get` gave. */
  forget(repository: string): void;
}

async function askOnce(minter: Minter, repository: string, scope: string) {
  const { url, proof } = await minter();
  // A header's own error would quote it.
  if (!tokenShape.test(proof)) throw new AbortError("the broker's own token is not one word");
  const [org_name, name] = repository.split("/");
  const target = new URL(url);
  if (target.pathname === "/") target.pathname = mintPath;
  const response = await fetch(target, {
    method: "POST",
    headers: { [callerHeader]: proof, "content-type": "application/json" },
    body: JSON.stringify({ org_name, repositories: [name], scope }),
    redirect: "manual",
    signal: AbortSignal.timeout(5000),
  });
  const { status, headers } = response;
  const token = (await response.text()).trim();
  if (status === 200 && tokenShape.test(token))
    return { token, lifeSeconds: Number(headers.get(lifeHeader) ?? assumedLifeSeconds) };
  const said = status === 200 ? "no bare token" : token.replaceAll(proof, "[token]");
  const message = `the minter answered ${status}: ${said}`;
  throw status >= 500 || status === 429 ? new Error(message) : new AbortError(message);
}

/** Others may be waiting for the same work, so the signal ends only this wait. */
function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const listener = addAbortListener(signal, () => reject(signal.reason));
    work.then(resolve, reject).finally(() => listener[Symbol.dispose]());
  });
}

function mintedTokens({ config, logger }: Runtime, minter: Minter): Tokens {
  const held = new Map<string, { token: Promise<string>; untilMs: number }>();
  const ask = (repository: string) =>
    pRetry(() => askOnce(minter, repository, config.minter.FLEETLOG_MINTER_SCOPE), {
      retries: 2,
      minTimeout: config.vcs.FLEETLOG_GITHUB_PACE_MS / 4,
      shouldRetry: ({ error }) => !hasCode(error, "NOT_CONFIGURED"),
    }).catch((error) => {
      if (hasCode(error, "NOT_CONFIGURED")) throw error;
      // The reason is for operators: what an agent is told may end up in a chat room.
      const reason = trailText(messageOf(error.cause ?? error), 1000);
      logger.error(`no GitHub token for ${repository}: ${reason}`);
      const message = `the broker got no GitHub token for ${repository}; its log says why`;
      throw new FleetlogError("FORGE_TOKEN_REFRESH_FAILED", message);
    });
  const renew = (repository: string) => {
    const askedMs = Date.now();
    const minting = ask(repository);
    const entry = { token: minting.then(({ token }) => token), untilMs: Number.POSITIVE_INFINITY };
    minting.then(
      ({ lifeSeconds }) =>
        Object.assign(entry, { untilMs: askedMs + (lifeSeconds - marginSeconds) * 1000 }),
      () => Object.assign(entry, { untilMs: 0 }),
    );
    held.set(repository, entry);
    return entry;
  };
  return {
    get(repository, signal) {
      const entry = held.get(repository);
      const { token } = entry && Date.now() < entry.untilMs ? entry : renew(repository);
      return unlessAborted(token, signal);
    },
    forget: (repository) => void held.delete(repository),
  };
}

/** A minter comes before a personal token. */
export function tokensOf(runtime: Runtime): Tokens {
  const minter = minterOf(runtime);
  if (minter) return mintedTokens(runtime, minter);
  return {
    async get() {
      const token = runtime.config.vcs.FLEETLOG_GITHUB_TOKEN?.trim() ?? "";
      if (tokenShape.test(token)) return token;
      const message = token
        ? "FLEETLOG_GITHUB_TOKEN: expected the token alone"
        : "set FLEETLOG_GITHUB_APP_ID, FLEETLOG_MINTER_URL or FLEETLOG_GITHUB_TOKEN to reach GitHub";
      throw new FleetlogError("NOT_CONFIGURED", message);
    },
    forget() {},
  };
}
