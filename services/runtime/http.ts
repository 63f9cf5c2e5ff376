import type { ServerResponse } from "node:http";
import swagger from "@fastify/swagger";
import Fastify, {
  type FastifyContentTypeParser,
  type FastifyError,
  type FastifyInstance,
  type FastifyReply,
  type FastifyRequest,
} from "fastify";
import {
  jsonSchemaTransform,
  jsonSchemaTransformObject,
  type ZodTypeProvider,
} from "fastify-type-provider-zod";
import type { Logger } from "pino";
import type { z } from "zod";
import type { Origin } from "../../schemas/envelope.ts";
import { describeIssues, ErrorBody, FleetlogError, parseBounded } from "../../schemas/errors.ts";
import type { Grant } from "../../schemas/keys.ts";
import { BodyBudget, parseJson, textOf } from "./body.ts";
import { type Caller, type Identity, requireGrant } from "./identity.ts";
import { version } from "./package.ts";

declare module "fastify" {
  interface FastifyContextConfig {
    /** Without it, any known caller may call the route. */
    access?: "public" | Grant;
    /** The handler gets the body's bytes instead of its JSON. */
    rawBody?: boolean;
    /** In place of the route's `bodyLimit`, where the limit depends on the request. */
    bodyLimitOf?(request: FastifyRequest): number;
  }
  interface FastifySchema {
    /** For the OpenAPI document only, where the handler parses the body itself. */
    documentedBody?: z.ZodType;
  }
  interface FastifyRequest {
    caller: Caller;
    response: ServerResponse;
  }
}

const MiB = 1024 * 1024;

export type Http = Awaited<ReturnType<typeof createHttp>>;

/** The one listener of a process. Every route needs a credential unless it says it is public. */
export async function createHttp(identity: Identity, logger: Logger) {
  const sendError = (error: unknown, request: FastifyRequest, reply: FastifyReply) => {
    const known = asKnownError(error);
    if (known.code === "INTERNAL")
      logger.error({ err: error }, `${request.routeOptions.url} failed`);
    if (known.code === "UNAUTHENTICATED") reply.header("www-authenticate", "Bearer");
    if (known.status === 429 || known.status === 503)
      reply.header("retry-after", String(known.body.retry_after_seconds ?? 1));
    // Closing on a client that is still sending would take this answer from it.
    reply.removeHeader("connection").code(known.status).type("application/json").send(known.body);
  };
  const http = Fastify({
    bodyLimit: MiB,
    requestTimeout: 60_000,
    routerOptions: { maxParamLength: 1024 },
    exposeHeadRoutes: false,
    return503OnClosing: false,
    frameworkErrors: sendError,
  }).withTypeProvider<ZodTypeProvider>();
  http.setErrorHandler(sendError);
  http.setNotFoundHandler((request) => {
    const route = `${request.method} ${request.url.split("?")[0]}`;
    throw new FleetlogError("NOT_FOUND", `this process has no route ${route}; see /openapi.json`);
  });
  http.setValidatorCompiler<z.ZodType>(({ schema }) => (input) => {
    const { data, error } = parseBounded(schema, input);
    if (!error) return { value: data };
    return { error: new FleetlogError("INVALID_REQUEST", describeIssues(error)) };
  });
  http.setSerializerCompiler(() => (body) => JSON.stringify(body));
  readBodies(http);
  authenticate(http, identity);
  await describe(http);
  return http;
}

export function asKnownError(error: unknown): FleetlogError {
  if (error instanceof FleetlogError) return error;
  const { statusCode = 500, message } = error as FastifyError;
  if (statusCode < 500) return new FleetlogError("INVALID_REQUEST", message);
  return new FleetlogError("INTERNAL", "the server failed; its log says why");
}

/** A body is JSON whatever its content type says, so that a plain `curl -d` works. */
function readBodies(http: FastifyInstance): void {
  // Apart, so that strangers cannot use up what known callers need.
  const budgets = { strangers: new BodyBudget(160 * MiB), callers: new BodyBudget(128 * MiB) };
  http.removeAllContentTypeParsers();
  const parse: FastifyContentTypeParser = (request, _payload, done) => {
    const { config, bodyLimit } = request.routeOptions;
    const budget = config.access === "public" ? budgets.strangers : budgets.callers;
    const limitBytes = config.bodyLimitOf?.(request) ?? bodyLimit;
    budget.read(request.raw, request.response, limitBytes, (error, body) => {
      if (!body || config.rawBody) return done(error, body);
      let parsed: unknown;
      try {
        parsed = body.length === 0 ? undefined : parseJson(textOf(body));
      } catch (error) {
        return done(error as Error);
      }
      done(null, parsed);
    });
  };
  // Fastify finds a parser faster by name.
  for (const type of ["application/json", "*"]) http.addContentTypeParser(type, parse);
}

function authenticate(http: FastifyInstance, identity: Identity): void {
  http.decorateRequest("caller");
  http.decorateRequest("response");
  http.addHook("onRequest", (request, reply, done) => {
    request.response = reply.raw;
    const { access } = request.routeOptions.config;
    if (access === "public") return done();
    const admit = (caller: Caller) => {
      request.caller = caller;
      if (access) requireGrant(caller, access);
    };
    const { authorization } = request.headers;
    const known = identity.recognise(authorization);
    if (!known)
      return void identity
        .authenticate(authorization)
        .then(admit)
        .then(() => done(), done);
    admit(known);
    done();
  });
}

async function describe(http: FastifyInstance): Promise<void> {
  await http.register(swagger, {
    openapi: {
      openapi: "3.1.0",
      info: { title: "fleetlog", version },
      components: { securitySchemes: { bearer: { type: "http", scheme: "bearer" } } },
    },
    transform: ({ schema, ...rest }) => {
      const { access } = rest.route.config ?? {};
      const response = { ...(schema?.response as object), default: ErrorBody };
      const security = access === "public" ? [] : [{ bearer: access ? [access] : [] }];
      const { documentedBody: body = schema?.body, ...others } = schema ?? {};
      return jsonSchemaTransform({ ...rest, schema: { ...others, body, response, security } });
    },
    transformObject: jsonSchemaTransformObject,
  });
  const config = { access: "public" } as const;
  http.get("/openapi.json", { config, schema: { summary: "This document" } }, () => http.swagger());
}

const traceparentPattern = /^[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$/;

/** A header that holds an id of the caller's choosing. */
export function idHeader(request: FastifyRequest, name: string): string | undefined {
  const value = request.headers[name];
  if (value === undefined) return undefined;
  if (typeof value === "string" && /^[ -~]{1,200}$/.test(value)) return value;
  throw new FleetlogError("INVALID_REQUEST", `${name}: expected 1 to 200 ASCII characters`);
}

/** W3C Trace Context says to ignore a malformed header. */
export function traceparentOf({ headers: { traceparent }, caller }: FastifyRequest) {
  const traced = typeof traceparent === "string" && traceparentPattern.test(traceparent);
  return traced ? traceparent : caller?.task?.traceparent;
}

export function originOf(request: FastifyRequest): Origin {
  const { identity, task, service } = request.caller;
  const named = service && request.headers["x-on-behalf-of"];
  return {
    actor: identity,
    onbehalfof: typeof named === "string" ? decodeURIComponent(named) : task?.asker,
    correlationid: task?.id ?? idHeader(request, "x-correlation-id"),
    causationid: idHeader(request, "x-causation-id"),
    traceparent: traceparentOf(request),
  };
}

export function callOf(request: FastifyRequest) {
  return { caller: request.caller, origin: originOf(request) };
}
