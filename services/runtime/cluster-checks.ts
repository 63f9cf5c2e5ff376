import type { Config } from "../../schemas/config.ts";
import type { Check } from "../../schemas/doctor.ts";
import { messageOf } from "../../schemas/errors.ts";
import { discover } from "./clusters.ts";
import type { Examination } from "./doctor.ts";
import { Cluster } from "./kubernetes.ts";

type Right = readonly [verb: string, resource: string, group?: string];

const watcherRights: Right[] = [
  ["list", "events"],
  ["watch", "events"],
  ["list", "pods"],
  ["list", "nodes"],
];
const identityRights: Right[] = [["create", "tokenreviews", "authentication.k8s.io"]];

/** One slow cluster must not use up the patience that there is for all. */
const silenceMs = 5000;

async function isAllowed(cluster: Cluster, [verb, resource, group]: Right): Promise<boolean> {
  const review = await cluster.json<{ status: { allowed: boolean } }>({
    method: "POST",
    path: "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
    body: { spec: { resourceAttributes: { verb, resource, group } } },
    signal: AbortSignal.timeout(silenceMs),
  });
  return review.status.allowed;
}

async function rightsCheck(name: string, cluster: Cluster, rights: Right[]): Promise<Check> {
  try {
    const signal = AbortSignal.timeout(silenceMs);
    const [{ gitVersion }, ...allowed] = await Promise.all([
      cluster.json<{ gitVersion: string }>({ path: "/version", signal }),
      ...rights.map((right) => isAllowed(cluster, right)),
    ]);
    const lacking = rights.filter((_, index) => !allowed[index]);
    if (lacking.length === 0) return { name, status: "ok", detail: `Kubernetes ${gitVersion}` };
    const detail = `may not ${lacking.map(([verb, resource]) => `${verb} ${resource}`).join(", ")}`;
    return { name, status: "fail", detail, fix: "bind the ClusterRole of deploy/rbac.yaml there" };
  } catch (error) {
    const fix = "check that its API server can be reached, and that the credentials are current";
    return { name, status: "fail", detail: messageOf(error), fix };
  }
}

export function fleetExamination({ sources, ownName }: Config["watcher"]): Examination {
  const fix = "correct that file, or FLEETLOG_CLUSTERS";
  const run = async () => {
    const { clusters, problems } = await discover(sources, ownName);
    const unread = Array.from(
      problems,
      ([file, detail]): Check => ({ name: `kubeconfig ${file}`, status: "fail", detail, fix }),
    );
    const reached = clusters.map(({ name, source, context }) =>
      rightsCheck(`cluster ${name}`, new Cluster(source, context), watcherRights),
    );
    return [...unread, ...(await Promise.all(reached))];
  };
  return { name: "clusters", fix, run };
}

export function identitiesExamination(source: string): Examination {
  const name = "kubernetes identities";
  const cluster = new Cluster(source);
  const run = async () => [await rightsCheck(name, cluster, identityRights)];
  return { name, fix: "correct FLEETLOG_KUBECONFIG", run };
}
