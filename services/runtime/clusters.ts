import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { messageOf } from "../../schemas/errors.ts";
import { inCluster, loadKubeConfig } from "./kubernetes.ts";

export interface Found {
  name: string;
  source: string;
  context?: string;
  server: string;
  /** For metrics; known for the contexts that gcloud writes. */
  project: string;
  location: string;
}

export interface Discovery {
  clusters: Found[];
  /** By file: what is wrong with it. */
  problems: Map<string, string>;
}

async function filesOf(path: string): Promise<string[]> {
  if (path === inCluster || !(await stat(path)).isDirectory()) return [path];
  // A mounted Secret keeps its own bookkeeping in names that start with a dot.
  const paths = (await readdir(path))
    .filter((name) => !name.startsWith("."))
    .sort()
    .map((name) => join(path, name));
  const kinds = await Promise.all(paths.map((one) => stat(one).catch(() => undefined)));
  return paths.filter((_, index) => kinds[index]?.isFile());
}

async function clustersOf(
  source: string,
  only: string | undefined,
  ownName: string,
): Promise<Found[]> {
  const config = await loadKubeConfig(source);
  // The current context first, so that it gives the name where several lead to one server.
  const contexts = config.contexts
    .filter(({ name }) => (only ?? name) === name)
    .sort(
      (a, b) => Number(b.name === config.currentContext) - Number(a.name === config.currentContext),
    );
  if (contexts.length === 0) throw new Error(`it has no context${only ? ` ${only}` : ""}`);
  return contexts.map(({ name: context, cluster }) => {
    const [, project = "", location = ""] = /^gke_([^_]+)_([^_]+)_/.exec(context) ?? [];
    const name = source === inCluster ? ownName : context.slice(-120);
    return {
      name,
      source,
      context,
      server: config.getCluster(cluster)?.server ?? context,
      project,
      location,
    };
  });
}

/** Each source is `in-cluster`, a kubeconfig, `KUBECONFIG#CONTEXT`, or a folder of kubeconfigs. */
export async function discover(sources: readonly string[], ownName: string): Promise<Discovery> {
  const { clusters, problems }: Discovery = { clusters: [], problems: new Map() };
  const orNone = (path: string) => (error: unknown) => {
    problems.set(path, messageOf(error));
    return [];
  };
  for (const source of sources) {
    const [path = "", context] = source.split("#");
    for (const file of await filesOf(path).catch(orNone(path))) {
      for (const found of await clustersOf(file, context, ownName).catch(orNone(file))) {
        if (clusters.some(({ server }) => server === found.server)) continue;
        if (clusters.every(({ name }) => name !== found.name)) clusters.push(found);
        else
          problems.set(file, `another cluster is already named ${found.name}; rename the context`);
      }
    }
  }
  return { clusters, problems };
}
