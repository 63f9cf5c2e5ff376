import { hash } from "node:crypto";
import type { ClassApplied, ClassView, SharedContext } from "../../schemas/classes.ts";
import { endOf, type Origin, type Position } from "../../schemas/envelope.ts";
import { FleetlogError, Refused } from "../../schemas/errors.ts";
import type { Point } from "../../schemas/forensics.ts";
import type { Outcome } from "../../schemas/record-events.ts";
import type { HistoryPage, PastRecord } from "../../schemas/record-views.ts";
import type { Write, Written } from "../../schemas/writes.ts";
import { Aggregates, type Committed, type Log } from "../../streams/index.ts";
import { type Archive, openArchive } from "./archive.ts";
import { touchedIds } from "./decide-writes.ts";
import { Histories, recordEvents } from "./history.ts";
import { type Classes, classKind } from "./kind.ts";
import { Listing, type ListQuery, maxPageBytes } from "./listing.ts";
import { straysOf } from "./memory.ts";
import { pastView } from "./past.ts";
import { type Principal, rightsOf } from "./rights.ts";
import { type ClassState, definitionOf, evictionsOf, sizeOf } from "./state.ts";
import { classView, historyView, recordView, refusalView } from "./views.ts";

const maxArchiveLooks = 10;

export interface Address {
  className: string;
  id: string;
}

export interface WriteRequest extends Address {
  writes: readonly Write[];
  caller: Principal;
  origin: Origin;
  idempotencyKey?: string;
}

/** The record API, whichever protocol it is reached by. A refusal is thrown as `Refused`. */
export class Records {
  readonly classes: Classes;
  readonly archive: Archive;
  readonly #listing: Listing;
  #histories: Histories;

  constructor(
    log: Log,
    private readonly onRefusal: (code: string) => void,
  ) {
    this.classes = new Aggregates(log, classKind);
    this.archive = openArchive(log);
    this.#listing = new Listing(this.classes);
    this.#histories = new Histories(log);
    this.classes.on("reset", () => {
      this.#histories = new Histories(log);
    });
  }

  async applyClass(
    define: SharedContext,
    origin: Origin,
    { onlyOwn = false } = {},
  ): Promise<ClassApplied> {
    const result = await this.classes.execute(define.metadata.name, { define, onlyOwn }, origin);
    if (result && "incompatible" in result) {
      throw new FleetlogError("INCOMPATIBLE_CLASS", result.incompatible);
    }
    return result as ClassApplied;
  }

  /** The classes in which the caller has a role, or all for one who manages or audits them. */
  async listClasses(caller: Principal): Promise<ClassView[]> {
    const all = await this.classes.readAll();
    const views = all.flatMap(([, { state }]) => viewFor(caller, state) ?? []);
    return views.sort((a, b) => (a.class < b.class ? -1 : 1));
  }

  async getClass(name: string, caller: Principal): Promise<ClassView> {
    const committed = await this.classes.read(name);
    const view = committed && viewFor(caller, committed.state);
    if (view) return view;
    const message = `there is no class ${name} in which ${caller.identity} has a role`;
    throw new FleetlogError("NOT_FOUND", message);
  }

  async write(request: WriteRequest): Promise<Written[]> {
    const { className, id, writes, caller, idempotencyKey: key } = request;
    const record = `${className}/${id}`;
    const digest = () => hash("sha256", JSON.stringify([id, writes]), "base64url").slice(0, 22);
    const idempotency = key === undefined ? undefined : { key, hash: digest() };
    for (let look = 0; look < maxArchiveLooks; look++) {
      const known = this.classes.peek(className);
      const { state, definition } = loaded(
        className,
        known && definitionOf(known.state) ? known : await this.classes.read(className),
      );
      const evictions = evictionsOf(state);
      const ids =
        evictions > 0 ? await this.#archivedAmong(className, state, touchedIds(request)) : [];
      const command = { id, writes, caller, idempotency, archive: { ids, evictions } };
      const outcome = (await this.classes.execute(className, command, request.origin)) as
        | Outcome
        | undefined;
      if (!outcome) continue;
      if ("written" in outcome) return outcome.written.map((written) => ({ record, ...written }));
      this.onRefusal(outcome.refusal.error);
      const { spec } = definitionOf(state) ?? definition;
      throw new Refused(refusalView(record, outcome.refusal, rightsOf(spec, caller)));
    }
    throw new FleetlogError("OVERLOADED", "records are being archived quickly; try again");
  }

  async get({ className, id }: Address, caller: Principal) {
    const { state, sequence, rights } = await this.open(className, caller);
    const name = `${className}/${id}`;
    const record = state.records.get(id);
    if (record && !record.archived) return { body: recordView(name, record, rights), sequence };
    if (record || (await this.#archivedAmong(className, state, [id])).length > 0) {
      const message = `${name} is archived; its history can still be read`;
      throw new Refused({ error: "RECORD_ARCHIVED", record: name, message }, 410);
    }
    throw new FleetlogError("NOT_FOUND", `there is no record ${name}`);
  }

  async list(className: string, query: ListQuery, caller: Principal) {
    const { state, sequence, rights } = await this.open(className, caller);
    return { body: this.#listing.page(className, state, rights, query), sequence };
  }

  async history(address: Address, query: { after?: Position; limit: number }, caller: Principal) {
    const { state, rights } = await this.open(address.className, caller);
    const record = `${address.className}/${address.id}`;
    const commits = await this.#someCommitsOf(address, state);
    const page: HistoryPage = { record, history: [], next: null };
    let bytes = 0;
    for await (const placed of recordEvents(
      this.classes.log,
      record,
      commits,
      query.after ?? endOf(0),
    )) {
      for (const { event, position } of placed) {
        const entry = historyView(event, position, rights);
        if (!entry) continue;
        if (page.history.length === query.limit || bytes > maxPageBytes) {
          return { ...page, next: page.history.at(-1)?.position ?? null };
        }
        page.history.push(entry);
        bytes += sizeOf(entry.value);
      }
    }
    return page;
  }

  async past(address: Address, point: Point, caller: Principal): Promise<PastRecord> {
    const { state, rights } = await this.open(address.className, caller);
    const record = `${address.className}/${address.id}`;
    const commits = await this.#someCommitsOf(address, state);
    return pastView(record, await this.#histories.of(record, commits), point, rights);
  }

  async #someCommitsOf(address: Address, state: ClassState): Promise<number[]> {
    const commits = await this.commitsOf(address, state);
    if (commits.length > 0) return commits;
    throw new FleetlogError("NOT_FOUND", `there is no record ${address.className}/${address.id}`);
  }

  /** The sequences of the commits that hold a record's history, live or archived, in order. */
  async commitsOf({ className, id }: Address, state: ClassState): Promise<number[]> {
    const strays = straysOf(state, id, new Date().toISOString())?.commits.flat() ?? [];
    const inMemory = state.records.get(id)?.commits.flat();
    const own = inMemory ?? (evictionsOf(state) > 0 ? await this.archive.get([className, id]) : []);
    return [...new Set([...(own ?? []), ...strays])];
  }

  /** A class as the log has it now, for a caller who may read some of it. */
  async open(className: string, caller: Principal) {
    const opened = loaded(className, await this.classes.read(className));
    const rights = rightsOf(opened.definition.spec, caller);
    if (rights.readsAny) return { ...opened, rights };
    throw new FleetlogError("FORBIDDEN", `${rights.holder} has no role that may read ${className}`);
  }

  async #archivedAmong(className: string, state: ClassState, ids: string[]): Promise<string[]> {
    const absent = ids.filter((id) => !state.records.get(id));
    const found = await Promise.all(absent.map((id) => this.archive.get([className, id])));
    return absent.filter((_, index) => found[index]);
  }
}

function viewFor(caller: Principal, state: ClassState): ClassView | undefined {
  const definition = definitionOf(state);
  if (!definition) return undefined;
  const whole = caller.grants.includes("classes");
  const rights = rightsOf(definition.spec, caller);
  const concerned = whole || rights.readsAny || rights.roles.length > 0;
  return concerned ? classView(definition, rights, whole) : undefined;
}

function loaded(className: string, committed: Committed<ClassState> | undefined) {
  const definition = committed && definitionOf(committed.state);
  if (definition) return { state: committed.state, sequence: committed.sequence, definition };
  throw new FleetlogError("NOT_FOUND", `there is no class ${className}; load it with kslate apply`);
}
