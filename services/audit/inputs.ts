import type { Memory, Run, Tracked } from "../../schemas/audits.ts";
import { FleetlogError, messageOf } from "../../schemas/errors.ts";
import { isFinalRefusal } from "../runtime/vcs.ts";
import { nearestKustomization, type Tree } from "./fixes.ts";
import { idScheme } from "./identity.ts";
import { readBlock } from "./markers.ts";
import { type Broker, findLedger } from "./observe.ts";
import type { Settings } from "./situation.ts";
import { bareFinding } from "./witness.ts";

// What a run reads through the broker before anything is recorded.

const pathsPerRequest = 500;

/** A refusal stays what it is. */
export function brokerUnavailable(error: unknown): never {
  if (isFinalRefusal(error)) throw error;
  const message = `BROKER UNAVAILABLE (${messageOf(error)}). Nothing was changed, and a run in flight stays so: run the same command again`;
  throw new FleetlogError("BROKER_UNAVAILABLE", message, { cause: error });
}

/** The files at the audited commit, and the kustomizations nearest to the new ones of `fixes`. */
export async function readTree(
  broker: Broker,
  commit: string | undefined,
  fixes: string[],
): Promise<Tree> {
  try {
    const tree = await broker("tree", { ref: commit });
    const paths = new Set(tree.paths);
    const wanted = [...new Set(fixes.flatMap((path) => nearestKustomization(path, paths) ?? []))];
    const kustomizations = new Map<string, string>();
    while (wanted.length > 0) {
      const request = { ref: tree.revision, paths: wanted.splice(0, pathsPerRequest) };
      let after: string | undefined;
      do {
        const page = await broker("snapshot", { ...request, after });
        for (const { path, content } of page.files) kustomizations.set(path, content);
        after = page.next ?? undefined;
      } while (after);
    }
    return { paths, kustomizations };
  } catch (error) {
    return isFinalRefusal(error) ? { refused: error.message } : brokerUnavailable(error);
  }
}

/** An id is all that a ledger's block says of a finding. */
function inherited(id: string, at: string): Tracked {
  const [check = "", cluster = "", namespace, object = id] = id.split(".");
  const identity = { check, cluster, namespace: namespace === "_" ? undefined : namespace, object };
  return {
    id,
    ...bareFinding(identity, "minor"),
    standing: "seen",
    since: at,
    first_seen: at,
    last_seen: at,
  };
}

/** Only for a stream and repository that the log has never held: what an open ledger says. */
export async function readSeed(broker: Broker, run: Omit<Run, "expires_at">, settings: Settings) {
  const { audit, started_at: at, repository = "" } = run;
  const issue = await findLedger(broker, audit, settings).catch(brokerUnavailable);
  const block = issue && readBlock(issue.body);
  const memory: Memory = { repository, issue: issue?.number, url: issue?.url, at };
  if (block?.scheme === idScheme)
    return { memory, findings: block.ids.map((id) => inherited(id, at)) };
  const why = issue && (block ? ("scheme" as const) : ("lost" as const));
  return { memory, findings: [], why };
}
