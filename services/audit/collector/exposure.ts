import { BlockList, isIPv6 } from "node:net";
import { checksOver, fields, listed, namesOf, neighbours } from "./check.ts";
import { type Item, internalMarks, sourceRangesKey } from "./objects.ts";
import { inComplianceScope, isSystemNamespace } from "./scope.ts";
import { derived } from "./view.ts";

function allowsAll({ spec }: Item<"networkpolicies">): boolean {
  const isOpen = (rules: typeof spec.ingress) =>
    rules.some(({ from, to, ports }) => from.length + to.length + ports.length === 0);
  return spec.policyTypes.every((type) => isOpen(type === "Egress" ? spec.egress : spec.ingress));
}

const inhabited = derived(
  (view) => new Set(view.all("pods").flatMap((pod) => (pod.isLive ? pod.namespace : []))),
);

const netpolMissing = checksOver(["namespaces"], (view) =>
  view.all("namespaces").filter(inComplianceScope),
)({
  title: "has no network policy that restricts anything",
  impact: "Any pod in the cluster can reach every port of the pods in this namespace.",
  action: "Add a default-deny NetworkPolicy, with a rule for each caller that is needed.",
  rationale: "One broken pod elsewhere then has no path to these.",
  risk: "A caller that the rules leave out is cut off at once.",
  needs: ["pods", "networkpolicies"],
  proof: neighbours("networkpolicies", "spec"),
  judge({ metadata: { name } }, view) {
    if (isSystemNamespace(name) || !inhabited(view).has(name)) return;
    const policies = view.inNamespace("networkpolicies", name);
    const triage = "a default-deny policy needs the list of callers";
    if (policies.length === 0) return { severity: "major", excerpt: "no NetworkPolicy", triage };
    if (!policies.every(allowsAll)) return;
    return { severity: "minor", excerpt: `only allow-all: ${namesOf(policies)}`, triage };
  },
});

const guardedPorts = [22, 1433, 2379, 2380, 3306, 3389, 5432, 6379, 9200, 10250, 27017];

const privateAddresses = new BlockList();
privateAddresses.addSubnet("10.0.0.0", 8);
privateAddresses.addSubnet("100.64.0.0", 10);
privateAddresses.addSubnet("172.16.0.0", 12);
privateAddresses.addSubnet("192.168.0.0", 16);
privateAddresses.addSubnet("fc00::", 7, "ipv6");

function isInternal({ metadata, status }: Item<"services">): boolean {
  const isMarked = Object.entries(internalMarks).some(([key, value]) =>
    value.test(metadata.annotations?.[key] ?? ""),
  );
  const addresses = status?.loadBalancer?.ingress ?? [];
  const isPrivate = ({ ip = "" }) => privateAddresses.check(ip, isIPv6(ip) ? "ipv6" : "ipv4");
  return isMarked || (addresses.length > 0 && addresses.every(isPrivate));
}

/** The field wins over the annotation. Half of the internet is not a limit. */
function limitsSources({ metadata, spec }: Item<"services">): boolean {
  const annotated = metadata.annotations?.[sourceRangesKey]?.split(",") ?? [];
  const given =
    spec.loadBalancerSourceRanges.length > 0 ? spec.loadBalancerSourceRanges : annotated;
  const ranges = given.map((range) => range.trim()).filter(Boolean);
  return ranges.length > 0 && !ranges.some((range) => /\/[01]$/.test(range));
}

const lbWorldOpen = checksOver(["services"], (view) =>
  view.all("services").filter(inComplianceScope),
)({
  title: "opens an administration or database port to the internet",
  impact: "Anyone can try passwords and known faults against it.",
  action: "Set loadBalancerSourceRanges, or make the load balancer internal.",
  rationale: "These protocols are meant for known clients.",
  risk: "A client outside the ranges is cut off.",
  proof: (service) =>
    fields(service, "spec.type", "spec.ports[*].port", "spec.loadBalancerSourceRanges"),
  judge(service) {
    const { type, ports } = service.spec;
    if (type !== "LoadBalancer" || isInternal(service) || limitsSources(service)) return;
    const open = ports
      .filter(({ port, protocol }) => protocol === "TCP" && guardedPorts.includes(port))
      .map(({ port }) => String(port));
    if (open.length === 0) return;
    const excerpt = `TCP ${listed(open)} open to every source`;
    return { severity: "critical", excerpt, triage: "only a person knows its clients" };
  },
});

export const exposureChecks = { "netpol-missing": netpolMissing, "lb-world-open": lbWorldOpen };
