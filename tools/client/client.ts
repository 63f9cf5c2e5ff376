import { randomUUID } from "node:crypto";
import type { ConsoleReplies } from "../../schemas/chat.ts";
import type { ClassApplied, ClassView } from "../../schemas/classes.ts";
import type { LoggedEvent } from "../../schemas/envelope.ts";
import type { ErrorBody } from "../../schemas/errors.ts";
import type { RebuildProgress, SqlLogin, SqlRequest, SqlResult } from "../../schemas/forensics.ts";
import type { CallerView, CreatedKey, Grant, KeyList, KeyView } from "../../schemas/keys.ts";
import type {
  HistoryEntry,
  HistoryPage,
  RecordPage,
  RecordView,
} from "../../schemas/record-views.ts";
import type { Mute, MuteRequest, Rehearsal } from "../../schemas/triage.ts";
import type { AllWritten, Write, Written } from "../../schemas/writes.ts";
import { recordPath } from "./record-path.ts";
import { ApiError, type Call, type ClientOptions, Transport } from "./transport.ts";
import { type WatchOptions, watch } from "./watch.ts";

export { ApiError };

export interface WriteOptions {
  /** Default: a new one, which makes the client's own retries safe. */
  idempotencyKey?: string;
  correlationId?: string;
  signal?: AbortSignal;
}

/** By field: the value, or values, that a record must have. */
export type Filters = Record<string, string | number | boolean | readonly string[]>;

export type ReplayOptions = Partial<
  Record<"stream" | "subject" | "record" | "since" | "until", string>
> & {
  limit?: number;
  follow?: boolean;
  speed?: number;
};

/** The path of `CLASS/ID`. */
const pathOf = (record: string) => `/v1/records/${recordPath(record)}`;

/** The HTTP API. A record is named `CLASS/ID`. A refusal is thrown as an `ApiError`. */
export class Client {
  readonly #transport: Transport;

  constructor(url: string, options: ClientOptions) {
    this.#transport = new Transport(url, options);
  }

  /** The record, and the position from which a watch misses nothing after it. */
  async read(
    record: string,
    signal?: AbortSignal,
  ): Promise<{ record: RecordView; position: string }> {
    const { body, headers } = await this.#transport.json<RecordView>({
      path: pathOf(record),
      signal,
    });
    return { record: body, position: headers.get("fleetlog-position") ?? "0" };
  }

  async get(record: string): Promise<RecordView> {
    return (await this.read(record)).record;
  }

  async listPage(
    className: string,
    options: { filters?: Filters; after?: string; limit?: number; signal?: AbortSignal } = {},
  ): Promise<RecordPage & { position: string }> {
    const { filters = {}, after, limit, signal } = options;
    const named = Object.entries(filters).map(([field, value]) => [`field.${field}`, value]);
    const query = { ...Object.fromEntries(named), after, limit };
    const path = `/v1/records/${encodeURIComponent(className)}`;
    const { body, headers } = await this.#transport.json<RecordPage>({ path, query, signal });
    return { ...body, position: headers.get("fleetlog-position") ?? "0" };
  }

  async *list(className: string, filters?: Filters): AsyncGenerator<RecordView> {
    for (let after: string | null | undefined; after !== null;) {
      const page = await this.listPage(className, { filters, after, limit: 1000 });
      yield* page.records;
      after = page.next;
    }
  }

  async *history(record: string): AsyncGenerator<HistoryEntry> {
    for (let after: string | null | undefined; after !== null;) {
      const page: HistoryPage = await this.call({
        path: `${pathOf(record)}/history`,
        query: { after },
      });
      yield* page.history;
      after = page.next;
    }
  }

  /** Changes to `CLASS/ID`, or to every record of `CLASS`. */
  watch(target: string, options: WatchOptions = {}): AsyncGenerator<HistoryEntry, void> {
    const path = target.includes("/")
      ? `${pathOf(target)}/watch`
      : `/v1/watch/${encodeURIComponent(target)}`;
    return watch(this.#transport, path, options);
  }

  write(record: string, write: Write, options?: WriteOptions): Promise<Written> {
    return this.#write(record, write, options);
  }

  /** All of the writes, or none. */
  async writeAll(record: string, writes: Write[], options?: WriteOptions): Promise<Written[]> {
    return (await this.#write<AllWritten>(record, { writes }, options)).writes;
  }

  /** Takes a `SharedContext`, as parsed from its YAML. */
  applyClass(sharedContext: unknown): Promise<ClassApplied> {
    return this.call({ method: "POST", path: "/v1/classes", body: sharedContext });
  }

  getClass(name: string): Promise<ClassView> {
    return this.call({ path: `/v1/classes/${encodeURIComponent(name)}` });
  }

  async listClasses(): Promise<ClassView[]> {
    return (await this.call<{ classes: ClassView[] }>({ path: "/v1/classes" })).classes;
  }

  whoami(): Promise<CallerView> {
    return this.call({ path: "/v1/whoami" });
  }

  createKey(name: string, grants: Grant[] = []): Promise<CreatedKey> {
    return this.call({ method: "POST", path: "/v1/keys", body: { name, grants }, once: true });
  }

  async listKeys(): Promise<KeyView[]> {
    return (await this.call<KeyList>({ path: "/v1/keys" })).keys;
  }

  async revokeKeys(nameOrId: string): Promise<KeyView[]> {
    const path = `/v1/keys/${encodeURIComponent(nameOrId)}`;
    return (await this.call<KeyList>({ method: "DELETE", path })).keys;
  }

  sql(query: string, options: Partial<Omit<SqlRequest, "query">> = {}): Promise<SqlResult> {
    const body = { query, ...options };
    return this.call({ method: "POST", path: "/v1/sql", body, timeoutMs: 600_000 });
  }

  /** Says something in one of the caller's console sessions. */
  chat(session: string, text: string, id: string = randomUUID()): Promise<{ task: string | null }> {
    return this.call({
      method: "POST",
      path: `/v1/chat/${encodeURIComponent(session)}/messages`,
      body: { id, text },
    });
  }

  chatReplies(
    session: string,
    query: { after?: number; wait?: number } = {},
  ): Promise<ConsoleReplies> {
    return this.call({ path: `/v1/chat/${encodeURIComponent(session)}/replies`, query });
  }

  mute(body: MuteRequest): Promise<Mute> {
    return this.call({ method: "POST", path: "/v1/mutes", body, once: true });
  }

  async listMutes(): Promise<Mute[]> {
    return (await this.call<{ mutes: Mute[] }>({ path: "/v1/mutes" })).mutes;
  }

  unmute(id: string): Promise<Mute> {
    return this.call({ method: "DELETE", path: `/v1/mutes/${encodeURIComponent(id)}` });
  }

  /** Which past incidents would differ under another triage configuration. */
  rehearse(body: { config: unknown; since: string; until?: string }): Promise<Rehearsal> {
    return this.call({ method: "POST", path: "/v1/triage/rehearsals", body, timeoutMs: 600_000 });
  }

  sqlLogin(): Promise<SqlLogin> {
    return this.call({ path: "/v1/sql/login" });
  }

  replay(options: ReplayOptions = {}): AsyncGenerator<LoggedEvent> {
    return this.lines({ path: "/v1/replay", query: options });
  }

  rebuild(): AsyncGenerator<RebuildProgress> {
    return this.lines({ method: "POST", path: "/v1/rebuild", once: true });
  }

  #write<T>(record: string, body: unknown, options: WriteOptions = {}): Promise<T> {
    const { idempotencyKey = randomUUID(), correlationId, signal } = options;
    const headers = { "idempotency-key": idempotencyKey, "x-correlation-id": correlationId };
    return this.call({ method: "POST", path: `${pathOf(record)}/writes`, headers, body, signal });
  }

  /** Any route, for which there is no method here. */
  async call<T>(call: Call): Promise<T> {
    return (await this.#transport.json<T>(call)).body;
  }

  /** The same for one that answers with a JSON value a line. */
  async *lines<T extends object>(call: Call): AsyncGenerator<T> {
    const response = await this.#transport.retrying(call, () => this.#transport.open(call));
    const decoder = new TextDecoder();
    let unfinished = "";
    try {
      for await (const chunk of response.body ?? []) {
        const lines = decoder.decode(chunk, { stream: true }).split("\n");
        lines[0] = unfinished + lines[0];
        unfinished = lines.pop() ?? "";
        for (const line of lines) {
          const value: T | ErrorBody = JSON.parse(line);
          if ("error" in value) throw new ApiError(500, value);
          yield value;
        }
      }
    } catch (error) {
      throw this.#transport.failure(error);
    }
  }
}
