import type { IncomingMessage, ServerResponse } from "node:http";
import { AgentCard } from "@a2a-js/sdk";
import { LegacyJsonRpcTransportHandler } from "@a2a-js/sdk/compat/v0_3/server";
import { JsonRpcTransportHandler, ServerCallContext, validateVersion } from "@a2a-js/sdk/server";
import type { FastifyReply, FastifyRequest } from "fastify";
import { originOf } from "../runtime/http.ts";
import { version } from "../runtime/package.ts";
import type { Runtime } from "../runtime/service.ts";
import { drained, endOfResponse } from "../runtime/streaming.ts";
import { A2aHandler, A2aUser } from "./a2a-handler.ts";
import type { Conversations } from "./conversations.ts";
import { refuseTaskToken } from "./task-routes.ts";

const bindings = ["JSONRPC", "HTTP+JSON"];

/** One document that clients of both versions can read, each by its own fields. */
function cardAt(base: string, legacy: boolean) {
  const url = `${base}/a2a`;
  const common = {
    name: "fleetlog",
    description: "The platform agent of a Kubernetes fleet.",
    version,
    capabilities: { streaming: true, pushNotifications: false },
    defaultInputModes: ["text/plain"],
    defaultOutputModes: ["text/plain", "application/json"],
    skills: [
      {
        id: "operate",
        name: "Operate the fleet",
        description: "Ask about incidents and the fleet.",
        tags: ["kubernetes"],
      },
    ],
  };
  const supportedInterfaces = ["1.0", "0.3"].flatMap((protocolVersion) =>
    bindings.map((protocolBinding) => ({ url, protocolBinding, protocolVersion })),
  );
  if (!legacy) {
    const securitySchemes = { bearer: { httpAuthSecurityScheme: { scheme: "Bearer" } } };
    return {
      ...common,
      supportedInterfaces,
      securitySchemes,
      securityRequirements: [{ schemes: { bearer: { list: [] } } }],
    };
  }
  const additionalInterfaces = bindings.map((transport) => ({ url, transport }));
  const security = {
    securitySchemes: { bearer: { type: "http", scheme: "bearer" } },
    security: [{ bearer: [] }],
  };
  return {
    ...common,
    ...security,
    protocolVersion: "0.3.0",
    url,
    preferredTransport: "JSONRPC",
    additionalInterfaces,
  };
}

/** A request without the header is 0.3. */
function versionOf({ headers }: FastifyRequest): string {
  return String(headers["a2a-version"] || "0.3");
}

export function a2aRoutes({ http, config, draining }: Runtime, conversations: Conversations): void {
  const card = AgentCard.fromJSON(cardAt("", false));
  const handler = new A2aHandler(conversations, card, draining);
  const userOf = (request: FastifyRequest, reply: FastifyReply) => {
    // As a plain 503, which clients and proxies know to repeat.
    conversations.aggregates.assertReady();
    refuseTaskToken(request.caller);
    return new A2aUser(request.caller, originOf(request), endOfResponse(reply.raw, draining));
  };

  http.get(
    "/.well-known/agent-card.json",
    { config: { access: "public" }, schema: { summary: "The A2A agent card" } },
    (request, reply) => {
      reply.header("vary", "A2A-Version, Host");
      return cardAt(
        config.gateway.publicUrl ?? `${request.protocol}://${request.host}`,
        versionOf(request) === "0.3",
      );
    },
  );

  const transports = {
    current: new JsonRpcTransportHandler(handler),
    legacy: new LegacyJsonRpcTransportHandler(handler),
  };
  http.post(
    "/a2a",
    { schema: { summary: "A2A over JSON-RPC; HTTP+JSON is under this path" } },
    async (request, reply) => {
      const requestedVersion = versionOf(request);
      const legacy = requestedVersion === "0.3";
      const context = new ServerCallContext({ user: userOf(request, reply), requestedVersion });
      const body = (request.body ?? {}) as Record<string, unknown>;
      const failure = (cause: unknown) => {
        const error = legacy
          ? LegacyJsonRpcTransportHandler.mapToLegacyJSONRPCError(cause)
          : JsonRpcTransportHandler.mapToJSONRPCError(cause);
        return { jsonrpc: "2.0", id: body.id ?? null, error };
      };
      try {
        validateVersion(requestedVersion, card, "JSONRPC");
        const answer = await transports[legacy ? "legacy" : "current"].handle(body, context);
        if (!(Symbol.asyncIterator in answer)) return answer;
        // Until the first event, a failure can still be an ordinary answer.
        const first = await answer.next();
        return await stream(
          reply.hijack().raw,
          first.value,
          answer,
          failure,
          (context.user as A2aUser).ended,
        );
      } catch (error) {
        return failure(error);
      }
    },
  );

  let rest: ReturnType<typeof restApp> | undefined;
  http.route({
    method: ["GET", "POST", "DELETE"],
    url: "/a2a/*",
    schema: { hide: true },
    async handler(request, reply) {
      const user = userOf(request, reply);
      rest ??= restApp(handler);
      (await rest)(
        Object.assign(request.raw, { user, body: request.body ?? {} }),
        reply.hijack().raw,
      );
    },
  });
}

async function stream(
  response: ServerResponse,
  first: unknown,
  events: AsyncIterable<unknown>,
  failure: (error: unknown) => unknown,
  ended: AbortSignal,
) {
  const send = (event: unknown) => response.write(`data: ${JSON.stringify(event)}\n\n`);
  response.writeHead(200, {
    "content-type": "text/event-stream",
    "cache-control": "no-store",
    "x-accel-buffering": "no",
  });
  const heartbeat = setInterval(() => response.write(":\n\n"), 15_000);
  try {
    send(first);
    for await (const event of events) if (!send(event)) await drained(response, ended);
  } catch (error) {
    send(failure(error));
  }
  clearInterval(heartbeat);
  response.end();
}

/** The SDK has HTTP+JSON only for Express, which is loaded when the first such request comes. */
async function restApp(
  requestHandler: A2aHandler,
): Promise<(request: IncomingMessage, response: ServerResponse) => void> {
  const [{ default: express }, { restHandler }] = await Promise.all([
    import("express"),
    import("@a2a-js/sdk/server/express"),
  ]);
  const userBuilder = async (request: object) => (request as { user: A2aUser }).user;
  return express()
    .disable("x-powered-by")
    .use("/a2a", restHandler({ requestHandler, userBuilder, legacyCompat: { enabled: true } }));
}
