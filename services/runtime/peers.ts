import { once } from "node:events";
import { type IncomingMessage, request as plain } from "node:http";
import { request as secure } from "node:https";
import { pipeline } from "node:stream/promises";
import type { FastifyReply, FastifyRequest } from "fastify";
import { FleetlogError, messageOf } from "../../schemas/errors.ts";
import type { Http } from "./http.ts";

/** On a request that one process has sent to another, and that goes no further. */
export const forwardedHeader = "fleetlog-forwarded";

/** The paths that each service serves. The minter's is left out: it is for the broker alone. */
export const servicePaths: Record<string, readonly string[]> = {
  records: ["/v1/records", "/v1/classes", "/v1/watch"],
  github: ["/webhooks/github"],
  watcher: ["/webhooks/alertmanager", "/v1/mutes", "/v1/triage"],
  gateway: ["/a2a", "/.well-known/agent-card.json", "/v1/chat", "/v1/tasks", "/v1/executor"],
  broker: ["/v1/exec", "/v1/vcs"],
  gitops: ["/v1/suggestions"],
  audit: ["/v1/audits"],
  agent: [],
  usage: ["/v1/usage"],
  projector: ["/v1/rebuild", "/v1/parked"],
  forensics: [
    "/v1/sql",
    "/v1/replay",
    "/v1/timeline",
    "/v1/why",
    "/v1/export",
    "/v1/masks",
    "/console",
  ],
};

export function unreachable(url: string, error: unknown): FleetlogError {
  const reason = messageOf((error as Error).cause ?? error);
  return new FleetlogError(
    "SERVICE_UNAVAILABLE",
    `${url} did not answer (${reason}); try again shortly`,
  );
}

/** The services that run in other processes. */
export class Peers {
  constructor(
    /** Such as `http://fleetlog-{service}:7420`. Without it there are no others. */
    private readonly template: string | undefined,
    private readonly hosted: readonly string[],
  ) {}

  urlOf(service: string): string | undefined {
    if (this.hosted.includes(service)) return undefined;
    return this.template?.replaceAll("{service}", service).replace(/\/+$/, "");
  }

  urls(services = Object.keys(servicePaths)): string[] {
    return [...new Set(services.flatMap((service) => this.urlOf(service) ?? []))];
  }

  /** Undefined where this process answers. */
  urlFor(path: string): string | undefined {
    const [service] =
      Object.entries(servicePaths).find(([, paths]) => paths.some((one) => path.startsWith(one))) ??
      [];
    return service && this.urlOf(service);
  }

  /** Lets this process be the front door. The service behind it checks the credential. */
  forwardRoutes(http: Http): void {
    for (const [service, paths] of Object.entries(servicePaths)) {
      const url = this.urlOf(service);
      if (!url) continue;
      const options = {
        config: { access: "public" as const },
        schema: { hide: true },
        // Before the body is read, so that it is passed on as it comes.
        onRequest: (request: FastifyRequest, reply: FastifyReply) => forward(url, request, reply),
      };
      for (const path of paths.flatMap((one) => [one, `${one}/*`]))
        http.all(path, options, () => {});
    }
  }
}

/** Not by a proxy library, which would go on waiting, and keep a command running, after a hang-up. */
export async function forward(
  url: string,
  request: FastifyRequest,
  reply: FastifyReply,
  body?: string,
) {
  if (request.headers[forwardedHeader]) {
    const message = `FLEETLOG_SERVICE_URL leads to a process that does not serve ${request.routeOptions.url}`;
    throw new FleetlogError("NOT_CONFIGURED", message);
  }
  const headers = { ...request.headers, [forwardedHeader]: "1" };
  delete headers.connection;
  if (body !== undefined) {
    delete headers["transfer-encoding"];
    headers["content-length"] = String(Buffer.byteLength(body));
  }
  const options = { method: request.method, path: request.url, headers, agent: false };
  const sent = (url.startsWith("https:") ? secure : plain)(url, options).on("error", () => {});
  reply.raw.once("close", () => sent.destroy());
  if (body === undefined) request.raw.pipe(sent);
  else sent.end(body);
  const [answer] = (await once(sent, "response").catch((error) => {
    throw unreachable(url, error);
  })) as [IncomingMessage];
  delete answer.headers.connection;
  reply
    .hijack()
    .raw.writeHead(answer.statusCode ?? 502, answer.headers)
    .flushHeaders();
  await pipeline(answer, reply.raw).catch(() => {});
}
