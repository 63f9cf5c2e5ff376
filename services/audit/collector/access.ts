import {
  checksOver,
  complianceCheck,
  faults,
  fields,
  listed,
  podFields,
  type Verdict,
} from "./check.ts";
import {
  anonymous,
  type Binding,
  bindingResources,
  bindings,
  describeSubject,
  isGranted,
  nonSystemSubjects,
  roleOf,
  roleResources,
} from "./grants.ts";
import { type Item, vaultKey, type Workload } from "./objects.ts";
import { inComplianceScope, isAddOn } from "./scope.ts";
import { derived, type View } from "./view.ts";

type Role = Item<"roles">;
type PolicyRule = Role["rules"][number];

const bindingProof = (binding: Binding) => fields(binding, "roleRef.name", "subjects");

const clusterAdminBinding = checksOver(["clusterrolebindings"], (view) =>
  view.all("clusterrolebindings").filter(inComplianceScope),
)({
  title: "grants cluster-admin",
  impact: "One stolen credential of these subjects controls the whole cluster.",
  action: "Bind a role with only the rights that they use, in the namespaces where they use them.",
  rationale: "Standing access to everything is rarely needed, and cannot be limited afterwards.",
  risk: "Whatever relies on the wide grant is refused; read the audit log for its calls first.",
  proof: bindingProof,
  judge(binding) {
    if (binding.roleRef.name !== "cluster-admin") return;
    const subjects = nonSystemSubjects(binding);
    const areOrganisationGroups = subjects.every(
      ({ kind, name }) => kind === "Group" && name.includes("@"),
    );
    const lines = subjects.map((subject) => describeSubject(subject, binding));
    return faults(areOrganisationGroups ? "minor" : "critical", lines);
  },
});

function isWildcard({ verbs, apiGroups, resources }: PolicyRule): boolean {
  const [group = "", another] = apiGroups;
  // An operator with every right over its own group has none over Kubernetes.
  const isOneVendors = another === undefined && group.includes(".") && !/\.k8s\.io$/.test(group);
  return verbs.includes("*") && [...resources, ...apiGroups].includes("*") && !isOneVendors;
}

const holders = derived((view) => {
  const byRole = new Map<Role | undefined, string[]>();
  for (const binding of bindings(view))
    for (const subject of nonSystemSubjects(binding))
      byRole.getOrInsert(roleOf(view, binding), []).push(describeSubject(subject, binding));
  return byRole;
});

const wildcardRbac = checksOver([...roleResources, ...bindingResources], (view) =>
  roleResources.flatMap((name) => view.all(name)).filter(inComplianceScope),
)({
  title: "grants every verb by wildcard",
  impact: "Its subjects may do anything to those resources, and to any that are added later.",
  action: "List the verbs and resources that its subjects use.",
  rationale: "A wildcard takes in Secrets, impersonation and escalation without saying so.",
  risk: "A call that the list leaves out is refused.",
  proof: (role) => fields(role, "rules"),
  judge(role, view) {
    if (role.metadata.labels?.["kubernetes.io/bootstrapping"] === "rbac-defaults") return;
    const [rules, subjects] = [role.rules.filter(isWildcard), holders(view).get(role)];
    if (rules.length === 0 || !subjects) return;
    const lines = rules.map((rule) => JSON.stringify(rule));
    const excerpt = `${listed(lines, "\n")}\nbound to ${listed(subjects)}`;
    return { severity: role.kind === "ClusterRole" ? "critical" : "major", excerpt };
  },
});

function writes({ verbs, resources }: PolicyRule): boolean {
  // Asking what one may do oneself is a `create` that stores nothing.
  const stored = resources.filter((resource) => !resource.startsWith("selfsubject"));
  return stored.length > 0 && verbs.some((verb) => !["get", "list", "watch", "use"].includes(verb));
}

const anonymousRbacBinding = checksOver([...bindingResources, ...roleResources], (view) =>
  bindings(view).filter((binding) => !isAddOn(binding)),
)({
  title: "grants rights to anyone",
  impact: "Whoever can reach the API server, or sign in with any account, has this role.",
  action: "Delete the binding, or name the users and accounts that need it.",
  rationale: "These groups take in people whom nobody has chosen.",
  risk: "A client that calls without credentials of its own is refused.",
  proof: bindingProof,
  judge(binding, view) {
    const { name: role } = binding.roleRef;
    const isOpen = ({ name }: Binding["subjects"][number]) =>
      name === "system:authenticated"
        ? roleOf(view, binding)?.rules.some(writes)
        : anonymous.includes(name) && role !== "system:public-info-viewer";
    const lines = binding.subjects.filter(isOpen).map(({ name }) => `${name} has ${role}`);
    return faults("critical", lines);
  },
});

/** The account whose token the pods get. A pod's own setting wins over its account's. */
function mountedAccount({ metadata, template: { spec } }: Workload, view: View) {
  const name = spec.serviceAccountName || "default";
  const account = view.named("serviceaccounts", metadata.namespace, name);
  const mounts = spec.automountServiceAccountToken ?? account?.automountServiceAccountToken ?? true;
  return mounts ? { name, exists: account !== undefined } : undefined;
}

/** Vault's agent signs in with the token, which needs no binding. */
function usesVault({ template }: Workload): boolean {
  return template.metadata?.annotations?.[vaultKey] === "true";
}

function automountOff({ kind, template }: Workload): Pick<Verdict, "fix" | "triage"> {
  // A running Pod's spec cannot be changed.
  if (kind === "Pod") return {};
  const isAskedFor = template.spec.automountServiceAccountToken;
  return { fix: "automount off", triage: isAskedFor ? "the pod asks for it" : undefined };
}

const automount = {
  action: "Set automountServiceAccountToken: false on the pod template.",
  rationale: "A pod that does not call the Kubernetes API has no use for the token.",
  risk: "The pods restart, and code that shows the token to another service stops working.",
  needs: ["serviceaccounts", ...bindingResources],
  proof: podFields("serviceAccountName", "automountServiceAccountToken"),
} as const;

const defaultSaAutomount = complianceCheck({
  ...automount,
  title: "mounts the default ServiceAccount's token",
  impact: "Whatever is granted to the namespace's shared account goes to this pod as well.",
  judge(workload, view) {
    if (mountedAccount(workload, view)?.name !== "default") return;
    const isUsed = usesVault(workload) || isGranted(view, workload.metadata.namespace, "default");
    const remedy = isUsed
      ? { triage: "the token may be in use; give the workload an account of its own" }
      : automountOff(workload);
    return { severity: "major", excerpt: "ServiceAccount default, token mounted", ...remedy };
  },
});

const unboundSaAutomount = complianceCheck({
  ...automount,
  title: "mounts a token that nothing is granted to",
  impact:
    "An intruder in the pod gets a credential for the API server that the pod has no use for.",
  judge(workload, view) {
    const account = mountedAccount(workload, view);
    if (!account?.exists || account.name === "default" || usesVault(workload)) return;
    if (isGranted(view, workload.metadata.namespace, account.name)) return;
    const excerpt = `ServiceAccount ${account.name}, token mounted, in no binding`;
    return { severity: "major", excerpt, ...automountOff(workload) };
  },
});

export const accessChecks = {
  "cluster-admin-binding": clusterAdminBinding,
  "wildcard-rbac": wildcardRbac,
  "anonymous-rbac-binding": anonymousRbacBinding,
  "default-sa-automount": defaultSaAutomount,
  "unbound-sa-automount": unboundSaAutomount,
};
