import { setTimeout as sleep } from "node:timers/promises";
import { SharedContext } from "../../schemas/classes.ts";
import { type FleetlogError, hasCode, parseOrThrow } from "../../schemas/errors.ts";
import { keepTrying } from "../../streams/index.ts";
import { type Cluster, KubernetesError } from "../runtime/kubernetes.ts";
import { type KubernetesObject, watchCollection } from "../runtime/kubernetes-watch.ts";
import { untilReady } from "../runtime/service.ts";
import type { Records } from "./records.ts";

const group = "/apis/kslate.dev/v1alpha1";
/** A refused change may be acceptable once the records in its way have been archived. */
const resyncMs = 60_000;

interface Condition {
  type: "Accepted";
  status: "True" | "False";
  reason: string;
  message: string;
  lastTransitionTime?: string;
}

interface Resource extends KubernetesObject {
  metadata: KubernetesObject["metadata"] & { generation: number };
  status?: { observedGeneration?: number; conditions?: Condition[] };
}

/** Applies SharedContext resources as classes. It ignores deletions, which so destroy nothing. */
export class ClassController {
  readonly #stopping = new AbortController();
  readonly #running: Promise<void>;

  constructor(
    private readonly cluster: Cluster,
    private readonly records: Records,
    namespace: string | undefined,
  ) {
    const scope = namespace ? `/namespaces/${encodeURIComponent(namespace)}` : "";
    const path = `${group}${scope}/sharedcontexts`;
    const { signal } = this.#stopping;
    this.#running = keepTrying(
      "watching SharedContexts",
      { logger: records.classes.log.logger, signal, maxPauseMs: 10_000 },
      async () => {
        while (!signal.aborted) {
          await this.#listAndWatch(path).catch((error) => {
            // The CRD is optional, and may be installed later.
            if (!(error instanceof KubernetesError && error.status === 404)) throw error;
            return sleep(5000, undefined, { signal });
          });
        }
      },
    );
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    await this.#running;
  }

  async #listAndWatch(path: string): Promise<void> {
    const { signal } = this.#stopping;
    await untilReady([this.records.classes], signal);
    const startMs = performance.now();
    for await (const { objects, live } of watchCollection<Resource>(this.cluster, path, {
      signal,
    })) {
      for (const resource of objects) {
        const seen = resource.status?.observedGeneration === resource.metadata.generation;
        if (!live || !seen) await this.#reconcile(resource);
      }
      if (live && performance.now() - startMs > resyncMs) return;
    }
  }

  async #apply(resource: Resource): Promise<Condition> {
    const { name, namespace } = resource.metadata;
    const origin = { actor: `crd:${namespace}/${name}` };
    try {
      const context = parseOrThrow(SharedContext, resource, "INVALID_CLASS");
      const { revision } = await this.records.applyClass(context, origin, { onlyOwn: true });
      return {
        type: "Accepted",
        status: "True",
        reason: "Applied",
        message: `revision ${revision}`,
      };
    } catch (error) {
      if (!hasCode(error, "INVALID_CLASS", "INCOMPATIBLE_CLASS", "TOO_LARGE")) throw error;
      return { type: "Accepted", status: "False", reason: reasonOf(error), message: error.message };
    }
  }

  async #reconcile(resource: Resource): Promise<void> {
    const { name, namespace, generation, resourceVersion } = resource.metadata;
    const condition = await this.#apply(resource);
    const [before] = resource.status?.conditions ?? [];
    if (resource.status?.observedGeneration === generation && before?.message === condition.message)
      return;
    const lastTransitionTime =
      before?.status === condition.status ? before.lastTransitionTime : new Date().toISOString();
    const status = {
      observedGeneration: generation,
      conditions: [{ ...condition, lastTransitionTime }],
    };
    const path = `${group}/namespaces/${namespace}/sharedcontexts/${name}/status`;
    const body = { metadata: { resourceVersion }, status };
    await this.cluster
      .json({ method: "PATCH", path, body, signal: this.#stopping.signal })
      .catch((error) => {
        // Changed or deleted meanwhile. If it was changed, it comes again.
        if (!(error instanceof KubernetesError && [404, 409].includes(error.status))) throw error;
      });
  }
}

function reasonOf({ code }: FleetlogError): string {
  return code === "INCOMPATIBLE_CLASS" ? "Incompatible" : "Invalid";
}
