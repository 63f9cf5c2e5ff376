import type { Logger } from "pino";
import type { z } from "zod";
import type { Origin } from "../../schemas/envelope.ts";
import { FleetlogError } from "../../schemas/errors.ts";
import { asKnownError, type Http, originOf } from "./http.ts";
import type { Caller } from "./identity.ts";
import { version } from "./package.ts";

export interface ToolCall {
  caller: Caller;
  origin: Origin;
}

export interface Tool<Input extends z.ZodObject = z.ZodObject> {
  name: string;
  /** For a model: when to use it, and what to do with the answer. */
  description: string;
  input: Input;
  readOnly: boolean;
  call(input: z.output<Input>, context: ToolCall): Promise<object>;
  /** What a model should do after this failure. */
  advise?(error: FleetlogError): string | undefined;
}

/** The MCP tools of the services that a process hosts, served at `/mcp`. */
export class Tools {
  readonly #tools: Tool[] = [];

  constructor(
    http: Http,
    private readonly logger: Logger,
  ) {
    const schema = { summary: "MCP over streamable HTTP, with the caller's rights" };
    http.post("/mcp", { schema }, async (request, reply) => {
      const transport = await this.#connect({ caller: request.caller, origin: originOf(request) });
      reply.hijack().raw.once("close", () => void transport.close());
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
    this.#tools.push(tool);
  }

  /** A server for each request: with no session, any replica can answer, always as this caller. */
  async #connect(context: ToolCall) {
    const [{ McpServer }, { StreamableHTTPServerTransport }] = await Promise.all([
      import("@modelcontextprotocol/sdk/server/mcp.js"),
      import("@modelcontextprotocol/sdk/server/streamableHttp.js"),
    ]);
    const server = new McpServer({ name: "fleetlog", version });
    for (const tool of this.#tools) {
      const annotations = {
        readOnlyHint: tool.readOnly,
        destructiveHint: false,
        openWorldHint: false,
      };
      const about = { description: tool.description, inputSchema: tool.input, annotations };
      server.registerTool(tool.name, about, (input) => this.#call(tool, input, context));
    }
    const transport = new StreamableHTTPServerTransport({ enableJsonResponse: true });
    await server.connect(transport);
    return transport;
  }

  async #call(tool: Tool, input: Record<string, unknown>, context: ToolCall) {
    const result = (value: object) => ({
      content: [{ type: "text" as const, text: JSON.stringify(value) }],
    });
    try {
      return result(await tool.call(input, context));
    } catch (error) {
      if (!(error instanceof FleetlogError))
        this.logger.error({ err: error }, `${tool.name} failed`);
      const known = asKnownError(error);
      return { ...result({ ...known.body, next: tool.advise?.(known) }), isError: true };
    }
  }
}
