import pLimit from "p-limit";
import pRetry from "p-retry";
import { z } from "zod";
import { describeIssues, messageOf } from "../../../schemas/errors.ts";
import { type Cluster, KubernetesError } from "../../runtime/kubernetes.ts";
import { listCollection } from "../../runtime/kubernetes-watch.ts";
import { type Lists, type Resource, resources } from "./objects.ts";

/** Of one kind in one cluster. Kubernetes itself is built for 150,000 pods. */
const maxObjects = 250_000;
const listsAtOnce = 4;

export interface Listing {
  groups: ReadonlySet<string>;
  lists: Lists;
  /** Why each of the others could not be listed. */
  failures: ReadonlyMap<Resource, string>;
}

/** An expired page, a busy server and a dropped connection are worth another try. */
function patiently<T>(signal: AbortSignal, read: () => Promise<T>): Promise<T> {
  return pRetry(read, {
    retries: 2,
    minTimeout: 500,
    signal,
    shouldRetry: ({ error }) =>
      error instanceof KubernetesError
        ? [410, 429].includes(error.status) || error.status >= 500
        : (error as NodeJS.ErrnoException).code === "ECONNRESET",
  });
}

async function listWhole(cluster: Cluster, resource: Resource, signal: AbortSignal) {
  const { api, item } = resources[resource];
  const items: unknown[] = [];
  for await (const { objects } of listCollection(cluster, `${api}/${resource}`, { signal })) {
    for (const object of objects) items.push(item.parse(object));
    if (items.length > maxObjects) throw new Error(`there are over ${maxObjects}`);
  }
  return items;
}

const Groups = z.object({ groups: z.array(z.object({ name: z.string() })) });

/** One paged list for each resource, across namespaces. Throws if the cluster cannot be reached. */
export async function listCluster(
  cluster: Cluster,
  wanted: ReadonlySet<Resource>,
  signal: AbortSignal,
): Promise<Listing> {
  const { groups } = Groups.parse(
    await patiently(signal, () => cluster.json({ path: "/apis", signal })),
  );
  const lists: Record<string, unknown[]> = {};
  const failures = new Map<Resource, string>();
  await pLimit(listsAtOnce).map(wanted, async (resource) => {
    try {
      lists[resource] = await patiently(signal, () => listWhole(cluster, resource, signal));
    } catch (error) {
      failures.set(
        resource,
        error instanceof z.ZodError ? describeIssues(error) : messageOf(error),
      );
    }
  });
  signal.throwIfAborted();
  return { groups: new Set(groups.map(({ name }) => name)), lists, failures };
}
