import type { Logged, Operation, Violation } from "./history.ts";

/**
 * Linearizability without a search. The log offers one order of a record's accepted writes, and
 * it is enough to show that this order is legal, holds what was acknowledged, and fits real time.
 * State `n` is the record after `n` of them.
 */
export function checkRecords(operations: Operation[], log: Logged[]): Violation[] {
  const logs = Map.groupBy(log, ({ record }) => record);
  return [...Map.groupBy(operations, ({ record }) => record)].flatMap(([record, own]) => {
    const writes = logs.get(record) ?? [];
    const found = [
      ...staleWrites(writes),
      ...leaseBreaches(writes),
      ...wrongAnswers(own, writes),
      ...outOfOrder(own, writes),
    ];
    return found.map(({ rule, detail }) => ({ rule, detail: `${record}: ${detail}` }));
  });
}

function nameOf({ op, field, version, evidence }: Logged): string {
  return `${op} of ${field}@${version} (${evidence})`;
}

function* staleWrites(writes: Logged[]): Iterable<Violation> {
  const versions = new Map<string | null, number>();
  for (const write of writes) {
    const current = versions.get(write.field) ?? 0;
    const moved = write.based_on.some((premise) => {
      const [field = "", version] = premise.split("@");
      return Number(version) !== (versions.get(field) ?? 0);
    });
    const next = current + Number(write.op !== "renew");
    if (moved || (write.expected_version ?? current) !== current || write.version !== next)
      yield { rule: "no stale write", detail: `${nameOf(write)} was accepted` };
    versions.set(write.field, write.version ?? 0);
  }
}

function* leaseBreaches(writes: Logged[]): Iterable<Violation> {
  let held: Logged | undefined;
  for (const write of writes.filter(({ op }) => op !== "set")) {
    const over = write.time >= (held?.expires_at ?? "");
    const legal =
      write.op === "claim"
        ? !held
        : held && (write.op === "lapse" ? over : !over && write.author === held.author);
    if (!legal) {
      const holder = held ? `${held.author} held it until ${held.expires_at}` : "it was free";
      yield { rule: "one lease holder", detail: `${nameOf(write)} at ${write.time}; ${holder}` };
    }
    held = write.op === "claim" || write.op === "renew" ? write : undefined;
  }
}

function* wrongAnswers(operations: Operation[], writes: Logged[]): Iterable<Violation> {
  const stored = Map.groupBy(
    writes.filter(({ op }) => op !== "lapse"),
    ({ evidence }) => evidence ?? "",
  );
  for (const { id, outcome, error, version } of operations.filter(({ op }) => op !== "read")) {
    const copies = stored.get(id) ?? [];
    stored.delete(id);
    if (copies.length > 1) yield { rule: "stored once", detail: `${id} ${copies.length} times` };
    if (outcome === "ok" && !copies.some((copy) => copy.version === version))
      yield { rule: "no lost acknowledgement", detail: `${id} was given version ${version}` };
    if (outcome === "refused" && copies.length > 0)
      yield { rule: "a refusal stores nothing", detail: `${id} got ${error}` };
  }
  for (const id of stored.keys()) yield { rule: "stored once", detail: `nobody sent ${id}` };
}

/** Gives the first and last state that fit what an operation saw. */
function statesOf(writes: Logged[]) {
  const since = new Map<string, number>();
  for (const [index, { field, version, op }] of writes.entries())
    if (op !== "renew") since.set(`${field}@${version}`, index + 1);
  const never = writes.length + 1;
  return ({ saw = {}, plan }: Operation): [number, number] => {
    let [first, last] = [0, writes.length];
    for (const [field, version] of Object.entries(saw)) {
      const start = version === 0 ? 0 : (since.get(`${field}@${version}`) ?? never);
      const wrongValue = field === "plan" && plan != null && writes[start - 1]?.value !== plan;
      first = Math.max(first, wrongValue ? never : start);
      last = Math.min(last, (since.get(`${field}@${version + 1}`) ?? never) - 1);
    }
    return [first, last];
  };
}

/** Each operation takes the earliest state that it can, and none before one that had ended. */
function* outOfOrder(operations: Operation[], writes: Logged[]): Iterable<Violation> {
  const made = new Map(writes.map(({ evidence }, index) => [evidence, index + 1]));
  const states = statesOf(writes);
  const moments = operations
    .flatMap((operation) => [
      { atMs: operation.startMs, operation, ends: false },
      ...(operation.outcome === "unknown"
        ? []
        : [{ atMs: operation.endMs, operation, ends: true }]),
    ])
    .sort((a, b) => a.atMs - b.atMs || Number(a.ends) - Number(b.ends));
  const taken = new Map<Operation, number>();
  let floor = 0;
  for (const { operation, ends } of moments) {
    if (ends) {
      floor = Math.max(floor, taken.get(operation) ?? 0);
      continue;
    }
    const own = made.get(operation.id);
    const [first, last] = own ? [own - 1, own - 1] : states(operation);
    const state = Math.max(first, floor);
    if (state <= last) taken.set(operation, own ?? state);
    else {
      const fits = first > last ? "no state" : `states ${first} to ${last}`;
      const detail = `${operation.id} began at state ${floor} or later, and fits ${fits}`;
      yield { rule: "linearizable", detail };
    }
  }
}
