import { setTimeout as sleep } from "node:timers/promises";
import OpenAI, { APIError, type ClientOptions } from "openai";
import type {
  ChatCompletionTool,
  ChatCompletionMessageParam as Message,
} from "openai/resources/chat/completions";
import type { Step } from "../../schemas/agent.ts";
import { messageOf } from "../../schemas/errors.ts";
import { Deadline } from "../runtime/deadline.ts";
import { redactText } from "../runtime/redaction.ts";
import { maxBlockedMs, maxCallsPerStep, maxTries } from "./plan.ts";

const maxSilenceMs = 180_000;
/** A step is one event, and must fit in a commit even if every character needs escaping. */
const maxAnswerLength = 150_000;
const firstPauseMs = 500;

export interface Question {
  messages: Message[];
  tools: ChatCompletionTool[];
  signal: AbortSignal;
  traceparent?: string;
  onWait?(ms: number): unknown;
}

/** The endpoint cannot be used now. The message says why, for the person who asked. */
export class Blocked extends Error {}

/** Google's endpoints, and the proxies before them, give the hint only in the message. */
export function hintMs(headers: Headers | undefined, message: string): number | undefined {
  const after = headers?.get("retry-after") ?? "";
  const [, amount = "", unit] =
    /(?:retry|try again) (?:in|after) (\d{1,9}(?:\.\d{1,12})?) ?(ms|s)/i.exec(message) ?? [];
  return [
    Number.parseFloat(headers?.get("retry-after-ms") ?? ""),
    /^[\d.]+$/.test(after) ? Number(after) * 1000 : Math.max(0, Date.parse(after) - Date.now()),
    Number.parseFloat(amount) * (unit?.toLowerCase() === "s" ? 1000 : 1),
  ].find((ms) => ms >= 0);
}

function mayPass(error: unknown): boolean {
  if (error instanceof Blocked) return false;
  if (!(error instanceof APIError) || error.status === undefined) return true;
  return (
    ![error.code, error.type].includes("insufficient_quota") &&
    (error.status >= 500 || [408, 409, 429].includes(error.status))
  );
}

/** The library has no option to leave out `OPENAI_CUSTOM_HEADERS`, which may hold a credential. */
class Endpoint extends OpenAI {
  constructor(options: ClientOptions) {
    super(options);
    this._options.defaultHeaders = undefined;
  }
}

export class Model {
  readonly #client: OpenAI;

  constructor(
    readonly name: string,
    url: string,
    private readonly key: string | undefined,
  ) {
    // Each is given, or the library would take another program's from the environment.
    const own = { apiKey: key ?? "none", adminAPIKey: null, organization: null, project: null };
    // Its own retries would ignore a hint of over a minute.
    this.#client = new Endpoint({ ...own, baseURL: url, maxRetries: 0, logLevel: "off" });
  }

  async ask(question: Question): Promise<Step> {
    const { signal } = question;
    const untilMs = performance.now() + maxBlockedMs;
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.#attempt(question);
      } catch (error) {
        signal.throwIfAborted();
        const reason = this.#reasonOf(error);
        if (!mayPass(error)) throw new Blocked(`the model failed: ${reason}`);
        if (attempt >= maxTries) throw new Blocked(`the model failed ${maxTries} times: ${reason}`);
        const pauseMs =
          hintMs((error as APIError).headers, reason) ?? firstPauseMs * 3 ** (attempt - 1);
        if (performance.now() + pauseMs > untilMs) {
          throw new Blocked(
            `the model would keep this task waiting for over ten minutes: ${reason}`,
          );
        }
        await question.onWait?.(pauseMs);
        await sleep(pauseMs, undefined, { signal });
      }
    }
  }

  /** One short answer, with no second try. */
  async check(signal: AbortSignal): Promise<string> {
    const messages: Message[] = [{ role: "user", content: "Say OK." }];
    const step = await this.#attempt({ messages, tools: [], signal }).catch((error) => {
      throw new Error(this.#reasonOf(error));
    });
    return `${this.name} answered in ${step.duration_ms} ms`;
  }

  /** An endpoint may quote the key that it refuses. */
  #reasonOf(error: unknown): string {
    const text = messageOf(error);
    return redactText(this.key ? text.replaceAll(this.key, "[the key]") : text).slice(0, 500);
  }

  async #attempt({ messages, tools, signal, traceparent }: Question): Promise<Step> {
    const startMs = performance.now();
    using silence = new Deadline(maxSilenceMs, signal);
    const stream = this.#client.chat.completions.stream(
      {
        model: this.name,
        messages,
        ...(tools.length > 0 && { tools }),
        stream_options: { include_usage: true },
      },
      { signal: silence.signal, headers: { traceparent } },
    );
    let length = 0;
    stream.on("chunk", ({ choices: [choice] }) => {
      silence.putOff();
      length += choice?.delta?.content?.length ?? 0;
      for (const call of choice?.delta?.tool_calls ?? [])
        length += 1 + (call.function?.arguments?.length ?? 0);
      if (length > maxAnswerLength) stream.abort();
    });
    try {
      const {
        choices: [choice],
        usage,
      } = await stream.finalChatCompletion();
      if (length > maxAnswerLength || !choice) throw new Error("the answer has no choice");
      const { content, refusal, tool_calls = [] } = choice.message;
      const calls = tool_calls.filter((call) => call.type === "function");
      return {
        model: this.name,
        text: redactText(content ?? refusal ?? ""),
        calls: calls.slice(0, maxCallsPerStep).map(({ id, function: call }) => ({
          id: id.slice(0, 4000),
          name: call.name.slice(0, 64),
          arguments: redactText(call.arguments),
        })),
        input_tokens:
          usage?.prompt_tokens ?? Math.ceil(JSON.stringify([messages, tools]).length / 4),
        output_tokens: usage?.completion_tokens ?? Math.ceil(length / 4),
        estimated: usage ? undefined : true,
        cut: choice.finish_reason === "length" || undefined,
        duration_ms: Math.round(performance.now() - startMs),
      };
    } catch (error) {
      if (length > maxAnswerLength)
        throw new Blocked(`its answer is over ${maxAnswerLength} characters`);
      throw silence.signal.aborted
        ? new Error(`it said nothing for ${maxSilenceMs / 1000} s`)
        : error;
    }
  }
}
