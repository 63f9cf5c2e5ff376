import type { Item } from "./objects.ts";
import { isSystemNamespace } from "./scope.ts";
import { derived, type View } from "./view.ts";

export type Binding = Item<"rolebindings">;
type Subject = Binding["subjects"][number];

export const bindingResources = ["rolebindings", "clusterrolebindings"] as const;
export const roleResources = ["roles", "clusterroles"] as const;

export const bindings = derived((view) => bindingResources.flatMap((name) => view.all(name)));

export function roleOf(view: View, { roleRef, metadata }: Binding) {
  return roleRef.kind === "Role"
    ? view.named("roles", metadata.namespace, roleRef.name)
    : view.named("clusterroles", "", roleRef.name);
}

/** As the authorizer knows it: an account is a user with a name of a fixed form. */
function principalOf({ kind, name, namespace }: Subject, binding: Binding): string {
  if (kind !== "ServiceAccount") return name;
  return `system:serviceaccount:${namespace || binding.metadata.namespace}:${name}`;
}

export function describeSubject(subject: Subject, binding: Binding): string {
  const { kind, name, namespace = binding.metadata.namespace } = subject;
  return `${kind} ${kind === "ServiceAccount" ? `${namespace}/` : ""}${name}`;
}

export const anonymous = ["system:anonymous", "system:unauthenticated"];
const everyAccount = ["system:authenticated", "system:serviceaccounts"];

/** Google's own service agents. An account that a customer makes is a user like any other. */
const googleAgent =
  /@(system|cloudservices|(container-engine-robot|gcp-sa-[a-z-]{1,60})\.iam)\.gserviceaccount\.com$/;

function isSystem(principal: string): boolean {
  if (anonymous.includes(principal) || everyAccount.includes(principal)) return false;
  const namespace = /^system:serviceaccounts?:([^:]*)/.exec(principal)?.[1];
  if (namespace !== undefined) return isSystemNamespace(namespace);
  return /^(system|kubeadm|eks):/.test(principal) || googleAgent.test(principal);
}

export function nonSystemSubjects(binding: Binding): Subject[] {
  return binding.subjects.filter((subject) => !isSystem(principalOf(subject, binding)));
}

/** What Kubernetes gives every account, and no workload mounts a token for. */
const baselineRoles = [
  "system:basic-user",
  "system:discovery",
  "system:public-info-viewer",
  "system:service-account-issuer-discovery",
  "system:cluster-trust-bundle-discovery",
];

const grantees = derived(
  (view) =>
    new Set(
      bindings(view)
        .filter(({ roleRef }) => !baselineRoles.includes(roleRef.name))
        .flatMap((binding) => binding.subjects.map((subject) => principalOf(subject, binding))),
    ),
);

/** Whether anything is granted to the account, by name or through a group. */
export function isGranted(view: View, namespace: string, account: string): boolean {
  const own = [
    `system:serviceaccount:${namespace}:${account}`,
    `system:serviceaccounts:${namespace}`,
  ];
  return [...own, ...everyAccount].some((principal) => grantees(view).has(principal));
}
