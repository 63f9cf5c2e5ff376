import { posix } from "node:path";
import { complianceCheck, faults, listed, podFields, type Verdict } from "./check.ts";
import type { Workload } from "./objects.ts";
import { allContainers, type Container, type PodSpec } from "./pod-spec.ts";
import { podsOf } from "./view.ts";

function privilegesOf({ name, securityContext }: Container): string[] {
  if (securityContext?.privileged) return [`${name}: privileged`];
  return (securityContext?.capabilities?.add ?? [])
    .filter((capability) => /^((CAP_)?SYS_ADMIN|ALL)$/i.test(capability))
    .map((capability) => `${name}: adds ${capability}`);
}

const privilegedContainer = complianceCheck({
  title: "runs a privileged container",
  impact: "Whoever takes over the container has root on its node, and every pod's secrets there.",
  action: "Remove privileged mode and SYS_ADMIN, and add only the capabilities that it uses.",
  rationale: "A narrow capability does the same job without the way out to the node.",
  risk: "A storage or network agent may stop working; try it on one node first.",
  proof: podFields("*.name", "*.securityContext"),
  judge: ({ template }) => faults("critical", allContainers(template.spec).flatMap(privilegesOf)),
});

function isIngressOnHostPort({ kind, metadata, template }: Workload): boolean {
  const { containers } = template.spec;
  const names = [metadata.name, ...containers.map(({ image }) => image)];
  return (
    kind === "DaemonSet" &&
    names.some((name) => /ingress|gateway|traefik|envoy|haproxy/.test(name)) &&
    containers.some(({ ports }) => ports.some(({ hostPort }) => hostPort))
  );
}

const hostNamespace = complianceCheck({
  title: "shares a namespace with its node",
  impact: "The pod can see the node's processes or traffic, and network policies do not hold it.",
  action: "Remove hostPID, hostIPC and hostNetwork, and expose the pod through a Service.",
  rationale: "Its own namespaces are what separate a pod from its node and its neighbours.",
  risk: "Clients that call the node's address must be pointed at the Service.",
  proof: podFields("hostPID", "hostIPC", "hostNetwork", "*.ports[*].hostPort"),
  judge(workload) {
    const { spec } = workload.template;
    const shared = (["hostPID", "hostIPC", "hostNetwork"] as const).filter((key) => spec[key]);
    const forNetwork = isIngressOnHostPort(workload) ? "minor" : "major";
    const lines = shared.map((key) => `${key}: true`);
    return faults(spec.hostPID || spec.hostIPC ? "critical" : forNetwork, lines);
  },
});

const sensitivePaths = [
  "/proc",
  "/etc/kubernetes",
  "/etc/shadow",
  "/var/lib/kubelet",
  ...["docker.sock", "containerd", "crio", "cri-dockerd.sock", "k3s/containerd"].flatMap((name) => [
    `/run/${name}`,
    `/var/run/${name}`,
  ]),
];
const logPaths = ["/var/log", "/var/lib/docker/containers"];

function isWithin(path: string, folder: string): boolean {
  return `${path}/`.startsWith(`${folder}/`);
}

function mountSeverity(hostPath: string, readOnly: boolean): Verdict["severity"] {
  // The root becomes empty, and so holds every path.
  const path = posix.resolve("/", hostPath).replace(/^\/$/, "");
  const isSensitive =
    /(docker|containerd|crio|podman)\.sock$/.test(path) ||
    sensitivePaths.some((one) => isWithin(path, one) || isWithin(one, path));
  if (!readOnly || isSensitive) return "critical";
  return logPaths.some((folder) => isWithin(path, folder)) ? "minor" : "major";
}

const hostPathMount = complianceCheck({
  title: "mounts a path of its node",
  impact: "The node's files are open to the pod; a writable or sensitive path gives it the node.",
  action: "Use a ConfigMap, an emptyDir or a claim; or else mount the narrowest path, read-only.",
  rationale: "Those volumes give the pod its data and nothing of the node's.",
  risk: "Data that is on the node now does not move by itself.",
  proof: podFields("volumes[*].hostPath", "*.volumeMounts"),
  judge({ template: { spec } }) {
    const paths = new Map(spec.volumes.map(({ name, hostPath }) => [name, hostPath?.path]));
    const mounts = allContainers(spec).flatMap((container) =>
      container.volumeMounts.flatMap(({ name, readOnly = false }) => {
        const path = paths.get(name);
        if (path === undefined) return [];
        const line = `${container.name}: ${path} (${readOnly ? "read-only" : "writable"})`;
        return { line, severity: mountSeverity(path, readOnly) };
      }),
    );
    const has = (severity: string) => mounts.some((mount) => mount.severity === severity);
    const worst = (["critical", "major"] as const).find(has) ?? "minor";
    return faults(
      worst,
      mounts.map(({ line }) => line),
    );
  },
});

function gapsOf(container: Container, pod: PodSpec): string[] {
  const { runAsNonRoot, runAsUser, seccompProfile } = {
    ...pod.securityContext,
    ...container.securityContext,
  };
  const gaps = [
    !runAsNonRoot && "runAsNonRoot is not true",
    runAsUser === 0 && "runAsUser is 0",
    !["RuntimeDefault", "Localhost"].includes(seccompProfile?.type ?? "") && "no seccomp profile",
  ].filter(Boolean);
  return gaps.length > 0 ? [`${container.name}: ${gaps.join(", ")}`] : [];
}

const podSecurityGaps = complianceCheck({
  title: "may run as root or without seccomp",
  impact:
    "A fault in the container reaches more of the kernel, with more rights, than it needs to.",
  action: "Set runAsNonRoot and the RuntimeDefault seccomp profile in the pod's securityContext.",
  rationale:
    "Both are part of the restricted Pod Security Standard, and most images run under them.",
  risk: "An image that starts as root will not start until it is given another user.",
  needs: ["namespaces"],
  proof: podFields("securityContext", "*.name", "*.securityContext"),
  judge({ metadata, template: { spec } }, view) {
    const { labels } = view.named("namespaces", "", metadata.namespace)?.metadata ?? {};
    if (labels?.["pod-security.kubernetes.io/enforce"] === "restricted") return;
    const containers = allContainers(spec);
    if (containers.flatMap(privilegesOf).length > 0) return;
    return faults(
      "minor",
      containers.flatMap((container) => gapsOf(container, spec)),
    );
  },
});

const floatingTags = ["latest", "main", "master", "dev", "nightly", "stable", "edge"];

function floats(image: string): boolean {
  // A colon before the last slash is a registry's port.
  const tag = image.slice(image.lastIndexOf("/") + 1).split(":")[1] ?? "latest";
  return !image.includes("@") && floatingTags.includes(tag);
}

const imageFloatingTag = complianceCheck({
  title: "runs an image whose tag moves",
  impact: "A restart can bring in code that nobody reviewed, and a rollback cannot undo it.",
  action: "Name the image by a version or a digest.",
  rationale: "The repository then says exactly what runs.",
  risk: "Updates stop arriving by themselves.",
  proof: podFields("*.image"),
  judge(workload, view) {
    const images = allContainers(workload.template.spec).map(({ image }) => image);
    const floating = images.filter(floats);
    if (floating.length === 0) return;
    const running = podsOf(view, workload).flatMap((pod) => pod.images);
    const differing = floating.filter((image) => {
      const digests = running.flatMap((one) => (one.image === image && one.digest) || []);
      return new Set(digests).size > 1;
    });
    if (differing.length === 0) return faults("minor", floating);
    const drift = `its pods run different digests of ${listed(differing)}`;
    return { severity: "major", excerpt: `${listed(floating, "\n")}\n${drift}` };
  },
});

export const podSecurityChecks = {
  "privileged-container": privilegedContainer,
  "host-namespace": hostNamespace,
  "hostpath-mount": hostPathMount,
  "podsecurity-gaps": podSecurityGaps,
  "image-floating-tag": imageFloatingTag,
};
