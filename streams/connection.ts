import { readFile } from "node:fs/promises";
import { checkServerIdentity, type PeerCertificate } from "node:tls";
import { connect, credsAuthenticator, type NatsConnection, nkeyAuthenticator } from "nats";
import { FleetlogError } from "../schemas/errors.ts";

export const requestTimeoutMs = 2000;

/** How to reach NATS. Files are read at each connection, which follows their rotation. */
export interface Access {
  /** One or more `nats://[USER:PASSWORD@]HOST:PORT`, or `tls://`, separated by commas. */
  url: string;
  tls?: { caFile?: string; certFile?: string; keyFile?: string };
  /** A `.creds` file, or an NKey seed. */
  credentialsFile?: string;
  /** What the subjects of its replies start with, for a user who may hear no others. */
  inboxPrefix?: string;
}

export function serversOf(urls: string): URL[] {
  return urls.split(",").map((text) => {
    const url = URL.parse(text.trim());
    if (url && /^(nats|tls):$/.test(url.protocol) && url.host) return url;
    throw new FleetlogError("NOT_CONFIGURED", "NATS_URL: expected nats://HOST:PORT");
  });
}

/** One connection, to any of the servers. It is not made again when it breaks. */
export async function connectTo(access: Access, others: string[] = []): Promise<NatsConnection> {
  const { tls = {}, credentialsFile, inboxPrefix } = access;
  const servers = serversOf(access.url);
  const user = decodeURIComponent(servers[0]?.username ?? "");
  const pass = decodeURIComponent(servers[0]?.password ?? "");
  const secure = servers.some((url) => url.protocol === "tls:") || Object.values(tls).some(Boolean);
  return connect({
    servers: [...new Set([...servers.map((url) => url.host), ...others])],
    ...(pass ? { user, pass } : user && { token: user }),
    ...(credentialsFile && { authenticator: await authenticatorFrom(credentialsFile) }),
    ...(secure && { tls: { ...tls, ...identityCheck(servers) } }),
    ...(inboxPrefix && { inboxPrefix }),
    name: "fleetlog",
    // We reconnect ourselves: the client would carry requests and subscriptions across the gap.
    reconnect: false,
    timeout: requestTimeoutMs,
    pingInterval: 2000,
    maxPingOut: 3,
    noAsyncTraces: true,
  });
}

/**
 * A certificate must name one of the configured hosts. The client by itself would hold a server
 * that is given by its address to the name `localhost`.
 */
function identityCheck(servers: URL[]) {
  const hosts = servers.map(({ hostname }) => hostname.replace(/^\[|\]$/g, ""));
  return {
    checkServerIdentity(_dialled: string, certificate: PeerCertificate) {
      const mismatches = hosts.map((host) => checkServerIdentity(host, certificate));
      return mismatches.includes(undefined) ? undefined : mismatches[0];
    },
  };
}

async function authenticatorFrom(file: string) {
  const text = (await readFile(file, "utf8")).replaceAll("\r", "").trim();
  return text.includes("USER JWT")
    ? credsAuthenticator(Buffer.from(`${text}\n`))
    : nkeyAuthenticator(Buffer.from(text));
}
