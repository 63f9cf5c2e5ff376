import type { Logger } from "pino";
import { z } from "zod";
import type { Origin } from "../../schemas/envelope.ts";
import { FleetlogError, parseOrThrow } from "../../schemas/errors.ts";
import type { AuditTrail } from "./audit-trail.ts";
import { asKnownError, type Http, originOf } from "./http.ts";
import type { Caller } from "./identity.ts";
import { version } from "./package.ts";

export interface ToolCall {
  caller: Caller;
  origin: Origin;
}

/** `signal` fires when the caller hangs up. */
type LiveCall = ToolCall & { signal: AbortSignal };

export interface Tool<Input extends z.ZodObject = z.ZodObject> {
  name: string;
  /** For a model: when to use it, and what to do with the answer. */
  description: string;
  input: Input;
  readOnly: boolean;
  /** Keeps its arguments and results out of the audit trail. */
  identifiersOnly?: true;
  call(input: z.output<Input>, context: LiveCall): Promise<object>;
  /** What a model should do after this failure. */
  advise?(error: FleetlogError): string | undefined;
}

const AboutRecord = z.object({ record: z.string().regex(/^[\w.-]{1,100}\/[!-~]{1,256}$/) });

function describe({ name, description, input, readOnly }: Tool) {
  const schema = z.toJSONSchema(input, { io: "input", target: "draft-7" });
  const annotations = { readOnlyHint: readOnly, destructiveHint: false, openWorldHint: false };
  return { name, description, inputSchema: schema as { type: "object" }, annotations };
}

/** The MCP tools of the services that a process hosts, served at `/mcp`. */
export class Tools {
  readonly #tools = new Map<string, Tool>();

  constructor(
    http: Http,
    private readonly logger: Logger,
    private readonly trail: AuditTrail,
  ) {
    const schema = { summary: "MCP over streamable HTTP, with the caller's rights" };
    http.post("/mcp", { schema, bodyLimit: 8 * 1024 * 1024 }, async (request, reply) => {
      const transport = await this.#connect(request.caller, originOf(request));
      if (reply.hijack().raw.destroyed) return;
      reply.raw.once("close", () => void transport.close());
      await transport.handleRequest(request.raw, reply.raw, request.body ?? null);
    });
    // How the protocol says that there are no sessions and no server-sent notifications.
    http.route({
      method: ["GET", "DELETE"],
      url: "/mcp",
      schema: { hide: true },
      handler: (_, reply) => reply.code(405).header("allow", "POST").send(),
    });
  }

  add<Input extends z.ZodObject>(tool: Tool<Input>): void {
    this.#tools.set(tool.name, tool);
  }

  /** A server for each request: with no session, any replica can answer, always as this caller. */
  async #connect(caller: Caller, origin: Origin) {
    // The plain server, because the SDK's other one refuses bad input before it can be audited.
    const [{ Server }, { StreamableHTTPServerTransport }, types] = await Promise.all([
      import("@modelcontextprotocol/sdk/server/index.js"),
      import("@modelcontextprotocol/sdk/server/streamableHttp.js"),
      import("@modelcontextprotocol/sdk/types.js"),
    ]);
    const server = new Server({ name: "fleetlog", version }, { capabilities: { tools: {} } });
    server.setRequestHandler(types.ListToolsRequestSchema, () => ({
      tools: Array.from(this.#tools.values(), describe),
    }));
    server.setRequestHandler(types.CallToolRequestSchema, ({ params }, { signal }) =>
      this.#audited(this.#tools.get(params.name), params.arguments ?? {}, {
        caller,
        origin,
        signal,
      }),
    );
    const transport = new StreamableHTTPServerTransport({ enableJsonResponse: true });
    await server.connect(transport);
    return transport;
  }

  /** A tool works without the trail: whatever it changes is an event of its own. */
  async #audited(tool: Tool | undefined, input: unknown, context: LiveCall) {
    const startMs = performance.now();
    const shown = (value: unknown) => (tool && !tool.identifiersOnly ? value : undefined);
    const audit = this.trail.call("mcp", context, {
      event_type: "tool_call_end",
      tool: tool?.name ?? "other",
      record: AboutRecord.safeParse(input).data?.record,
    });
    audit.start({ event_type: "tool_call_start", args: shown(input) }).catch(() => {});
    const { value, failure } = await this.#call(tool, input, context);
    const refused = failure && failure.status < 500 ? "rejected" : "failed";
    await audit.end(failure?.code ?? "accepted", {
      status: context.signal.aborted && failure ? "abandoned" : failure ? refused : "completed",
      duration_ms: Math.round(performance.now() - startMs),
      result: shown(value),
    });
    const content = [{ type: "text" as const, text: JSON.stringify(value) }];
    return failure ? { content, isError: true } : { content };
  }

  async #call(tool: Tool | undefined, input: unknown, context: LiveCall) {
    try {
      if (!tool) throw new FleetlogError("NOT_FOUND", "there is no such tool; list the tools");
      return { value: await tool.call(parseOrThrow(tool.input, input), context) };
    } catch (error) {
      if (!(error instanceof FleetlogError) && !context.signal.aborted)
        this.logger.error({ err: error }, `${tool?.name} failed`);
      const failure = asKnownError(error);
      return { value: { ...failure.body, next: tool?.advise?.(failure) }, failure };
    }
  }
}
