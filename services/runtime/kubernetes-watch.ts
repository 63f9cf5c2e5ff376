import { type Cluster, KubernetesError } from "./kubernetes.ts";

const pageSize = 500;

export interface KubernetesObject {
  metadata: { name: string; namespace?: string; uid: string; resourceVersion: string };
}

export interface Changes<T> {
  /** Added or changed. Deletions are left out. */
  objects: T[];
  /** Where to resume once these are dealt with. Absent until a list is complete. */
  resourceVersion?: string;
  /** From a watch that the server has accepted, and not from a list. */
  live: boolean;
}

export interface WatchOptions {
  resourceVersion?: string;
  signal: AbortSignal;
  /** The server is asked to end each watch after this long; one that outlasts it is mute. */
  watchSeconds?: number;
}

/**
 * A collection's objects as they change: from `resourceVersion` if the server still has it, and
 * otherwise from a list. Nothing more is read until the caller asks. Any failure is thrown.
 */
export async function* watchCollection<T extends KubernetesObject>(
  cluster: Cluster,
  path: string,
  options: WatchOptions,
): AsyncGenerator<Changes<T>> {
  let { resourceVersion } = options;
  while (!options.signal.aborted) {
    const listing = resourceVersion === undefined;
    try {
      const source = listing
        ? listCollection<T>(cluster, path, options)
        : watch<T>(cluster, path, { ...options, resourceVersion });
      for await (const changes of source) {
        yield changes;
        resourceVersion = changes.resourceVersion;
      }
    } catch (error) {
      // Too old, or too new because the cluster's store was restored.
      const unusable = error instanceof KubernetesError && [410, 504].includes(error.status);
      if (!unusable || listing) throw error;
      resourceVersion = undefined;
    }
  }
}

export async function* listCollection<T>(
  cluster: Cluster,
  path: string,
  { signal, fieldSelector }: { signal: AbortSignal; fieldSelector?: string },
): AsyncGenerator<Changes<T>> {
  type Page = { items: T[] | null; metadata: { resourceVersion: string; continue?: string } };
  let next = "";
  do {
    const query = new URLSearchParams({
      limit: String(pageSize),
      ...(next && { continue: next }),
      ...(fieldSelector && { fieldSelector }),
    });
    const { items, metadata } = await cluster.json<Page>({ path: `${path}?${query}`, signal });
    next = metadata.continue ?? "";
    yield {
      objects: items ?? [],
      resourceVersion: next ? undefined : metadata.resourceVersion,
      live: false,
    };
  } while (next);
}

type WatchLine<T> =
  | { type: "ERROR"; object: { code: number; message: string } }
  | { type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK"; object: T };

async function* watch<T extends KubernetesObject>(
  cluster: Cluster,
  path: string,
  { resourceVersion = "", signal, watchSeconds = 60 }: WatchOptions,
): AsyncGenerator<Changes<T>> {
  const query = new URLSearchParams({
    watch: "1",
    allowWatchBookmarks: "true",
    timeoutSeconds: String(watchSeconds),
    resourceVersion,
  });
  const startMs = performance.now();
  const response = await cluster.open({
    path: `${path}?${query}`,
    signal,
    silenceMs: watchSeconds * 1250,
  });
  let unfinished = "";
  let heard = false;
  try {
    yield { objects: [], resourceVersion, live: true };
    for await (const chunk of response.setEncoding("utf8")) {
      const lines = (chunk as string).split("\n");
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop() ?? "";
      const objects: T[] = [];
      let failure: KubernetesError | undefined;
      for (const { type, object } of lines.map((line): WatchLine<T> => JSON.parse(line))) {
        if (type === "ERROR") failure = new KubernetesError(object.code, object.message);
        else resourceVersion = object.metadata.resourceVersion;
        if (type === "ADDED" || type === "MODIFIED") objects.push(object);
      }
      heard = true;
      if (lines.length > 0) yield { objects, resourceVersion, live: true };
      if (failure) throw failure;
    }
  } finally {
    response.destroy();
  }
  // Opening it again at once would spin.
  if (!heard && performance.now() - startMs < 500)
    throw new Error("the API server closed the watch");
}
