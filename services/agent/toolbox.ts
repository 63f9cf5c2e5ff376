import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import type { Tool } from "@modelcontextprotocol/sdk/types.js";
import type { ChatCompletionTool } from "openai/resources/chat/completions";
import type { ToolAnswer } from "../../schemas/agent.ts";
import { messageOf } from "../../schemas/errors.ts";
import { version } from "../runtime/package.ts";
import { redactText } from "../runtime/redaction.ts";
import type { Call } from "./plan.ts";
import { argumentsOf } from "./prompt.ts";

const maxResultLength = 48_000;
const callTimeoutMs = 400_000;
const maxHintSeconds = 120;
const keyName = "idempotency_key";

function failure(error: string, message: string): ToolAnswer {
  return { error, text: JSON.stringify({ error, message }) };
}

function takesKey({ inputSchema }: Tool): boolean {
  return keyName in (inputSchema.properties ?? {});
}

/** The same MCP tools that any agent has, called with the task's token. */
export class Toolbox {
  private constructor(
    private readonly client: Client,
    private readonly tools: Map<string, Tool>,
    private readonly task: string,
  ) {}

  static async open(
    url: string,
    { token, traceparent }: { token: string; traceparent?: string },
    task: string,
    signal: AbortSignal,
  ): Promise<Toolbox> {
    const client = new Client({ name: "fleetlog-agent", version });
    const requestInit = {
      headers: { authorization: `Bearer ${token}`, ...(traceparent && { traceparent }) },
    };
    await client.connect(
      new StreamableHTTPClientTransport(new URL(`${url}/mcp`), { requestInit }),
      { signal },
    );
    const { tools } = await client.listTools(undefined, { signal });
    return new Toolbox(client, new Map(tools.map((tool) => [tool.name, tool])), task);
  }

  /** The key is ours to fill in, so the model is not shown it. */
  get offered(): ChatCompletionTool[] {
    return Array.from(this.tools.values(), ({ name, description, inputSchema }) => {
      const { $schema: _, ...schema } = inputSchema;
      const { [keyName]: __, ...properties } = schema.properties ?? {};
      return {
        type: "function",
        function: { name, description, parameters: { ...schema, properties } },
      };
    });
  }

  mayChange(name: string): boolean {
    const tool = this.tools.get(name);
    return tool !== undefined && tool.annotations?.readOnlyHint !== true;
  }

  /** Why the call is not to be made, as its answer. */
  objection({ request, begun }: Call): ToolAnswer | undefined {
    const tool = this.tools.get(request.name);
    if (!tool) return failure("UNKNOWN_TOOL", `the tools are ${[...this.tools.keys()].join(", ")}`);
    if (this.mayChange(tool.name) && request.arguments.includes("[REDACTED_")) {
      return failure(
        "HOLDS_A_SECRET",
        "the arguments hold a secret, or the mark of one; leave it out",
      );
    }
    if (!argumentsOf(request))
      return failure("INVALID_REQUEST", "the arguments must be one JSON object");
    if (!begun || takesKey(tool)) return undefined;
    return failure(
      "OUTCOME_UNKNOWN",
      "the agent restarted during this call; look whether it took effect before you repeat it",
    );
  }

  async call({ request, step, index }: Call, signal: AbortSignal): Promise<ToolAnswer> {
    const { name } = request;
    const key = takesKey(this.tools.get(name) as Tool) && {
      [keyName]: `${this.task}/${step}/${index}`,
    };
    const asked = { name, arguments: { ...argumentsOf(request), ...key } };
    try {
      const { content, isError } = await this.client.callTool(asked, undefined, {
        signal,
        timeout: callTimeoutMs,
      });
      const whole = redactText(
        (content as { text?: string }[]).map(({ text }) => text ?? "").join("\n"),
      );
      const over = whole.length - maxResultLength;
      const text =
        over > 0
          ? `${whole.slice(0, maxResultLength)}\n(${over} more characters; ask for less)`
          : whole;
      if (!isError) return { text };
      const hint = Number(/"retry_after_seconds":([\d.]+)/.exec(text)?.[1] ?? 0);
      if (hint <= maxHintSeconds) await sleep(hint * 1000, undefined, { signal });
      return { text, error: /^{"error":"([A-Z_]{1,40})"/.exec(text)?.[1] ?? "INVALID_REQUEST" };
    } catch (error) {
      signal.throwIfAborted();
      const reason = redactText(messageOf(error)).slice(0, 300);
      return failure(
        this.mayChange(name) ? "OUTCOME_UNKNOWN" : "SERVICE_UNAVAILABLE",
        `no answer came (${reason})`,
      );
    }
  }

  close(): Promise<void> {
    return this.client.close();
  }
}
