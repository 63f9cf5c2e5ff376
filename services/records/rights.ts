import { LRUCache } from "lru-cache";
import { isMatch } from "matcher";
import { type ClassSpec, checkpointField } from "../../schemas/classes.ts";
import { own } from "../../schemas/json.ts";
import type { Grant } from "../../schemas/keys.ts";
import type { Refusal } from "../../schemas/record-events.ts";

export interface Principal {
  identity: string;
  grants: readonly Grant[];
  /** An executor that works for someone has that person's roles, in place of its own. */
  task?: { asker?: string };
}

/** What one identity may do in a class: the sum of all the roles that it holds. */
export class Rights {
  readonly identity: string;
  readonly roles: string[];
  /** The roles that a checkpoint by this identity counts for. */
  readonly workingRoles: string[];
  readonly readsAll: boolean;
  /** Whose roles these are: for a task's token, whoever asked. */
  readonly holder: string;
  readonly readsAny: boolean;
  readonly #read: Set<string>;
  readonly #write: Set<string>;
  readonly #claim: Set<string>;
  readonly #hiddenCitations: RegExp | undefined;

  constructor(
    readonly spec: ClassSpec,
    { identity, grants, task }: Principal,
  ) {
    const holder = task?.asker ?? identity;
    const held = Object.entries(spec.roles).filter(([, role]) =>
      role.identities.some((pattern) => isMatch(holder, pattern, { caseSensitive: true })),
    );
    const required = spec.checkpoint?.required ?? [];
    this.identity = identity;
    this.holder = holder;
    this.roles = held.map(([name]) => name);
    this.workingRoles = held
      .filter(
        ([name, role]) => role.write.length + role.claim.length > 0 || required.includes(name),
      )
      .map(([name]) => name);
    this.#read = new Set(held.flatMap(([, role]) => role.read));
    this.#write = new Set(held.flatMap(([, role]) => role.write));
    this.#claim = new Set(held.flatMap(([, role]) => role.claim));
    this.readsAll = this.#read.has("*") || grants.includes("forensics");
    this.readsAny = this.readsAll || this.#read.size > 0;
    const hidden = [...Object.keys(spec.fields), checkpointField].filter(
      (name) => !this.mayRead(name),
    );
    this.#hiddenCitations =
      hidden.length > 0 ? new RegExp(`\\b(?:${hidden.join("|")})@\\d+`, "g") : undefined;
  }

  mayRead(field: string): boolean {
    return this.readsAll || this.#read.has(field);
  }

  /** Write a field, or claim it if it is a task. */
  mayChange(field: string): boolean {
    const type = own(this.spec.fields, field)?.type;
    const allowed = type === "task" ? this.#claim : this.#write;
    return type !== undefined && (allowed.has("*") || allowed.has(field));
  }

  /** Citing a field tells whether it moved, so it takes the right to read it, or to claim it. */
  mayCite(field: string): boolean {
    if (this.mayRead(field)) return true;
    return own(this.spec.fields, field)?.type === "task" && this.mayChange(field);
  }

  /** Evidence as this reader may see it: a citation of a hidden field would give its version. */
  visibleEvidence(evidence: string | null | undefined): string | null {
    if (!evidence) return null;
    return this.#hiddenCitations ? evidence.replace(this.#hiddenCitations, "[hidden]") : evidence;
  }

  /** For a field that is out of reach. Only who reads every field learns that one is missing. */
  denial(field: string, verb: string): Pick<Refusal, "error"> & { message: string } {
    if (this.readsAll && !own(this.spec.fields, field)) {
      const known = Object.keys(this.spec.fields).join(", ");
      return {
        error: "UNKNOWN_FIELD",
        message: `there is no field ${field}; the class has ${known}`,
      };
    }
    return {
      error: "FORBIDDEN",
      message: `${this.holder} has no role that may ${verb} ${field}`,
    };
  }
}

const known = new WeakMap<ClassSpec, LRUCache<string, Rights>>();

/** The same object for the same class and caller, so that what is made for it can be shared. */
export function rightsOf(spec: ClassSpec, principal: Principal): Rights {
  let cache = known.get(spec);
  if (!cache) {
    cache = new LRUCache({ max: 256 });
    known.set(spec, cache);
  }
  const { identity, grants, task } = principal;
  const name = grants.includes("forensics") ? ` ${identity}` : identity;
  const key = task?.asker ? `${name}\n${task.asker}` : name;
  let rights = cache.get(key);
  if (!rights) {
    rights = new Rights(spec, principal);
    cache.set(key, rights);
  }
  return rights;
}
