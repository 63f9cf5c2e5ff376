import type { FastifyReply, FastifyRequest } from "fastify";
import { z } from "zod";
import { PositionText } from "../../schemas/envelope.ts";
import { parseOrThrow } from "../../schemas/errors.ts";
import { Point } from "../../schemas/forensics.ts";
import { ClassName, RecordId } from "../../schemas/names.ts";
import {
  HistoryEntry,
  HistoryPage,
  PastRecord,
  positionHeader,
  RecordPage,
  RecordView,
} from "../../schemas/record-views.ts";
import { AllWritten, maxWriteBytes, Write, Writes, Written } from "../../schemas/writes.ts";
import { type Http, idHeader, originOf } from "../runtime/http.ts";
import { endOfResponse } from "../runtime/streaming.ts";
import type { Records } from "./records.ts";
import type { Watches } from "./watch.ts";

const ClassParams = z.object({ class: ClassName });
const RecordParams = z.compile(z.object({ class: ClassName, id: RecordId }));
const CompiledWrite = z.compile(Write);
const limit = (usual: number) => z.coerce.number().int().min(1).max(1000).default(usual);

const ListQuery = z
  .object({ limit: limit(100), after: RecordId.optional() })
  .catchall(z.union([z.string(), z.array(z.string())]));
const HistoryQuery = z.strictObject({ limit: limit(1000), after: PositionText.optional() });
const WatchQuery = z.strictObject({
  after: PositionText.optional(),
  refusals: z.stringbool().default(false),
});

function addressOf({ params }: { params: z.infer<typeof RecordParams> }) {
  return { className: params.class, id: params.id };
}

export function recordRoutes(http: Http, records: Records): void {
  http.post(
    "/v1/records/:class/:id/writes",
    {
      bodyLimit: maxWriteBytes,
      schema: {
        summary: "Make one write, or several that stand or fall together",
        description: "Send an `Idempotency-Key` header to make the request safe to repeat.",
        params: RecordParams,
        documentedBody: z.union([Write, Writes]),
        response: { 200: z.union([Written, AllWritten]) },
      },
    },
    async (request) => {
      const { body, caller, params } = request;
      // Told apart here, because a union's errors would describe both forms.
      const several = typeof body === "object" && body !== null && "writes" in body;
      const written = await records.write({
        className: params.class,
        id: params.id,
        writes: several ? parseOrThrow(Writes, body).writes : [parseOrThrow(CompiledWrite, body)],
        caller,
        origin: originOf(request),
        idempotencyKey: idHeader(request, "idempotency-key"),
      });
      const first = written[0] as Written;
      return several ? { record: first.record, writes: written } : first;
    },
  );

  http.get(
    "/v1/records/:class/:id",
    { schema: { summary: "Read a record", params: RecordParams, response: { 200: RecordView } } },
    async (request, reply) => {
      const { body, sequence } = await records.get(addressOf(request), request.caller);
      reply.header(positionHeader, sequence);
      return body;
    },
  );

  http.get(
    "/v1/records/:class/:id/past",
    {
      schema: {
        summary: "A record, live or archived, as it stood at a time or position",
        params: RecordParams,
        querystring: z.strictObject({ at: Point }),
        response: { 200: PastRecord },
      },
    },
    (request) => records.past(addressOf(request), request.query.at, request.caller),
  );

  http.get(
    "/v1/records/:class",
    {
      schema: {
        summary: "List live records by id",
        description: "Any other parameter, `FIELD=VALUE` or `field.FIELD=VALUE`, is a filter.",
        params: ClassParams,
        querystring: ListQuery,
        response: { 200: RecordPage },
      },
    },
    async (request, reply) => {
      const { limit, after, ...rest } = request.query;
      const filters = Object.fromEntries(
        Object.entries(rest).map(([name, values]) => [
          name.replace(/^field\./, ""),
          [values].flat(),
        ]),
      );
      const query = { limit, after, filters };
      const { body, sequence } = await records.list(request.params.class, query, request.caller);
      reply.header(positionHeader, sequence);
      return body;
    },
  );

  http.get(
    "/v1/records/:class/:id/history",
    {
      schema: {
        summary: "A record's accepted and refused writes, oldest first",
        params: RecordParams,
        querystring: HistoryQuery,
        response: { 200: HistoryPage },
      },
    },
    (request) => records.history(addressOf(request), request.query, request.caller),
  );
}

export function watchRoutes(http: Http, watches: Watches, draining: AbortSignal): void {
  type WatchRequest = FastifyRequest<{
    Params: { class: string; id?: string };
    Querystring: z.infer<typeof WatchQuery>;
  }>;
  const watch = async ({ params, query, headers, caller }: WatchRequest, reply: FastifyReply) => {
    // An EventSource that reconnects sends its first URL again, with the header beside it.
    const after = parseOrThrow(PositionText.optional(), headers["last-event-id"]) ?? query.after;
    const { refusals } = query;
    const stream = await watches.accept({
      className: params.class,
      id: params.id,
      caller,
      after,
      refusals,
    });
    await stream(reply.hijack().raw, endOfResponse(reply.raw, draining));
  };
  const schema = {
    description: "Resume with `Last-Event-ID` or `after`; `after=0` starts at the beginning.",
    querystring: WatchQuery,
    response: { 200: { content: { "text/event-stream": { schema: HistoryEntry } } } },
  };
  const ofRecord = { ...schema, summary: "Watch a record", params: RecordParams };
  const ofClass = { ...schema, summary: "Watch every record of a class", params: ClassParams };
  http.get("/v1/records/:class/:id/watch", { schema: ofRecord }, watch);
  http.get("/v1/watch/:class", { schema: ofClass }, watch);
}
