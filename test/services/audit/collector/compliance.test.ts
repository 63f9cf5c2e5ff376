import {
  checkTable,
  deployment,
  object,
  ownedBy,
  pod,
  service,
  workload,
} from "../../../support/audited.ts";

const secured = (securityContext, rest = {}) => ({ container: { securityContext }, ...rest });
const privileged = secured({ privileged: true });
const marked = (metadata) => deployment({ ...privileged, metadata });
const namespace = (name = "shop", metadata?) => object("Namespace", { name, metadata });

describe("the compliance checks of pods", () => {
  const flagged = "critical: app: privileged";
  checkTable("privileged-container", [
    ...["Deployment", "StatefulSet", "DaemonSet", "CronJob", "Pod"].map((kind) => [
      `a privileged ${kind}`,
      workload(kind, privileged),
      flagged,
    ]),
    [
      "SYS_ADMIN",
      deployment(secured({ capabilities: { add: ["SYS_ADMIN"] } })),
      "critical: app: adds SYS_ADMIN",
    ],
    [
      "an init container",
      deployment({ pod: { initContainers: [{ name: "app", ...privileged.container }] } }),
      flagged,
    ],
    [
      "the agents' own namespace",
      deployment({ ...privileged, namespace: "kubeagents-system" }),
      flagged,
    ],
    [
      "what only reliability exempts",
      deployment({ ...privileged, replicas: 0, metadata: ownedBy("Operator") }),
      flagged,
    ],
    ["a narrow capability", deployment(secured({ capabilities: { add: ["NET_BIND_SERVICE"] } }))],
    ["a pod with an owner", workload("Pod", { ...privileged, metadata: ownedBy("ReplicaSet") })],
    ...["kube-system", "gke-managed-cim", "config-management-system", "istio-system"].map(
      (name) => [name, deployment({ ...privileged, namespace: name })],
    ),
    ["an add-on", marked({ labels: { "addonmanager.kubernetes.io/mode": "Reconcile" } })],
    ["a GKE component", marked({ annotations: { "components.gke.io/component-name": "x" } })],
  ]);

  const onHost = {
    pod: { hostNetwork: true },
    container: { ports: [{ containerPort: 80, hostPort: 80 }] },
  };
  checkTable("host-namespace", [
    ["hostPID", deployment({ pod: { hostPID: true } }), "critical: hostPID: true"],
    ["hostIPC", deployment({ pod: { hostIPC: true } }), "critical: hostIPC: true"],
    ["hostNetwork alone", workload("DaemonSet", onHost), "major: hostNetwork: true"],
    [
      "an ingress DaemonSet",
      workload("DaemonSet", { ...onHost, name: "ingress" }),
      "minor: hostNetwork: true",
    ],
    [
      "an ingress Deployment",
      deployment({ ...onHost, name: "ingress" }),
      "major: hostNetwork: true",
    ],
    ["a pod on its own", deployment({ pod: { hostNetwork: false } })],
  ]);

  const mounting = (path, readOnly, name = "host") =>
    deployment({
      pod: { volumes: [{ name: "host", hostPath: { path } }, { name: "scratch" }] },
      container: { volumeMounts: [{ name, readOnly }] },
    });
  const readOnly = (severity) => (path) => [
    path,
    mounting(path, true),
    `${severity}: app: ${path} (read-only)`,
  ];
  checkTable("hostpath-mount", [
    ["a writable path", mounting("/var/log", false), "critical: app: /var/log (writable)"],
    ...[
      "/",
      "/etc/",
      "/proc",
      "/var/run/docker.sock",
      "/run",
      "/var/lib/kubelet/pods",
      "/var/log/..",
    ].map(readOnly("critical")),
    ...["/data", "/etc/localtime", "/var/logs"].map(readOnly("major")),
    ...["/var/log/pods", "/var/lib/docker/containers"].map(readOnly("minor")),
    ["a volume that is not mounted", mounting("/", false, "scratch")],
  ]);

  const safe = { runAsNonRoot: true, seccompProfile: { type: "RuntimeDefault" } };
  const over = (own) => deployment(secured(own, { pod: { securityContext: safe } }));
  checkTable("podsecurity-gaps", [
    ["no context", deployment(), "minor: app: runAsNonRoot is not true, no seccomp profile"],
    [
      "a container that undoes its pod's",
      over({ runAsNonRoot: false }),
      "minor: app: runAsNonRoot is not true",
    ],
    ["UID 0", over({ runAsUser: 0 }), "minor: app: runAsUser is 0"],
    [
      "Unconfined",
      over({ seccompProfile: { type: "Unconfined" } }),
      "minor: app: no seccomp profile",
    ],
    ["what the pod sets", over({})],
    ["a Localhost profile", over({ seccompProfile: { type: "Localhost" } })],
    ["what is flagged as privileged", deployment(privileged)],
    [
      "a restricted namespace",
      [
        deployment(),
        namespace("shop", { labels: { "pod-security.kubernetes.io/enforce": "restricted" } }),
      ],
    ],
  ]);

  const running = (image) => deployment({ container: { image } });
  const pulled = (digest, image = "app:main") => pod({ name: digest, image, digest });
  checkTable("image-floating-tag", [
    ...["app", "app:latest", "host:5000/app", "a/b:nightly"].map((image) => [
      image,
      running(image),
      `minor: ${image}`,
    ]),
    [
      "differing digests",
      [running("app:main"), pulled("1"), pulled("2")],
      "major: app:main\nits pods run different digests of app:main",
    ],
    [
      "an old pod of another image",
      [running("app:main"), pulled("1"), pulled("2", "app:1")],
      "minor: app:main",
    ],
    [
      "a pod of another workload with its selector",
      [
        running("app:main"),
        pulled("1"),
        pod({ image: "app:main", digest: "2", metadata: ownedBy("ReplicaSet", "web-5d") }),
      ],
      "minor: app:main",
    ],
    ...["app:1.2", "app:latest@sha256:ab", "host:5000/app:latest-1"].map((image) => [
      image,
      running(image),
    ]),
  ]);
});

const user = (name) => ({ kind: "User", name });
const group = (name) => ({ kind: "Group", name });
const account = (name, namespace?) => ({ kind: "ServiceAccount", name, namespace });
const everywhere = (role, ...subjects) =>
  object("ClusterRoleBinding", { roleRef: { kind: "ClusterRole", name: role }, subjects });
const within = (namespace, ...subjects) =>
  object("RoleBinding", { namespace, roleRef: { kind: "Role", name: "api" }, subjects });
const role = (kind, verbs, apiGroups, resources, rest = {}) =>
  object(kind, { rules: [{ verbs, apiGroups, resources }], ...rest });

describe("the compliance checks of rights", () => {
  const admin = (...subjects) => everywhere("cluster-admin", ...subjects);
  checkTable("cluster-admin-binding", [
    ["a person", admin(user("ana"), group("system:masters")), "critical: User ana"],
    ["an account", admin(account("ci", "shop")), "critical: ServiceAccount shop/ci"],
    [
      "every account",
      admin(group("system:serviceaccounts")),
      "critical: Group system:serviceaccounts",
    ],
    [
      "a customer's Google account",
      admin(user("ci@p.iam.gserviceaccount.com")),
      "critical: User ci@p.iam.gserviceaccount.com",
    ],
    ["an organisation's group", admin(group("sre@example.com")), "minor: Group sre@example.com"],
    [
      "the system",
      admin(group("system:masters"), group("kubeadm:cluster-admins"), account("x", "kube-system")),
    ],
    ["Google's agent", admin(user("service-1@container-engine-robot.iam.gserviceaccount.com"))],
    ["another role", everywhere("view", user("ana"))],
  ]);

  const all = ["*"];
  const bound = everywhere("api", user("ana"));
  const rule = (groups, resources) =>
    `{"verbs":["*"],"apiGroups":["${groups}"],"resources":["${resources}"]}\nbound to User ana`;
  checkTable("wildcard-rbac", [
    [
      "a ClusterRole",
      [role("ClusterRole", all, all, ["pods"]), bound],
      `critical: ${rule("*", "pods")}`,
    ],
    [
      "a Role",
      [role("Role", all, [""], all), within("shop", user("ana"))],
      `major: ${rule("", "*")}`,
    ],
    [
      "a group of Kubernetes",
      [role("ClusterRole", all, ["rbac.authorization.k8s.io"], all), bound],
      `critical: ${rule("rbac.authorization.k8s.io", "*")}`,
    ],
    ["a Role whose namesake is bound", [role("Role", all, all, all), within("other", user("ana"))]],
    [
      "one bound to the system",
      [role("ClusterRole", all, all, all), everywhere("api", user("system:kube-proxy"))],
    ],
    ["named verbs", [role("ClusterRole", ["get"], all, all), bound]],
    ["one vendor's group", [role("ClusterRole", all, ["cert-manager.io"], all), bound]],
    [
      "a bootstrap role",
      [
        role("ClusterRole", all, all, all, {
          metadata: { labels: { "kubernetes.io/bootstrapping": "rbac-defaults" } },
        }),
        bound,
      ],
    ],
    ["null rules", [object("ClusterRole", { rules: null }), bound]],
  ]);

  const signedIn = everywhere("api", group("system:authenticated"));
  checkTable("anonymous-rbac-binding", [
    [
      "the anonymous user",
      everywhere("view", user("system:anonymous")),
      "critical: system:anonymous has view",
    ],
    [
      "a system namespace too",
      within("kube-system", group("system:unauthenticated")),
      "critical: system:unauthenticated has api",
    ],
    [
      "writes for all who sign in",
      [signedIn, role("ClusterRole", ["create"], [""], ["pods"])],
      "critical: system:authenticated has api",
    ],
    ["reads for them", [signedIn, role("ClusterRole", ["get", "list"], [""], ["pods"])]],
    [
      "self reviews",
      [
        signedIn,
        role("ClusterRole", ["create"], ["authorization.k8s.io"], ["selfsubjectaccessreviews"]),
      ],
    ],
    [
      "public information",
      everywhere("system:public-info-viewer", group("system:unauthenticated")),
    ],
  ]);

  const existing = (name, automountServiceAccountToken?) =>
    object("ServiceAccount", { name, automountServiceAccountToken });
  const mounts = (automountServiceAccountToken) =>
    deployment({ pod: { automountServiceAccountToken } });
  const mounted = "major: ServiceAccount default, token mounted";
  checkTable("default-sa-automount", [
    ["no account named", [deployment(), existing("default")], mounted],
    ["a pod that overrules its account", [mounts(true), existing("default", false)], mounted],
    ["a pod that turns it off", mounts(false)],
    ["an account that turns it off", [deployment(), existing("default", false)]],
    ["another account", deployment({ pod: { serviceAccountName: "api" } })],
  ]);

  const named = (rest = {}) => deployment({ pod: { serviceAccountName: "api" }, ...rest });
  const unbound = [named(), existing("api")];
  const idle = "major: ServiceAccount api, token mounted, in no binding";
  checkTable("unbound-sa-automount", [
    ["an account in no binding", unbound, idle],
    [
      "one with the baseline",
      [...unbound, everywhere("system:discovery", group("system:authenticated"))],
      idle,
    ],
    ["one whose namesake is bound", [...unbound, within("other", account("api"))], idle],
    ["one bound in its namespace", [...unbound, within("shop", account("api"))]],
    [
      "one bound as a user",
      [...unbound, everywhere("view", user("system:serviceaccount:shop:api"))],
    ],
    [
      "a grant to its namespace's accounts",
      [...unbound, within("other", group("system:serviceaccounts:shop"))],
    ],
    ["a grant to all accounts", [...unbound, everywhere("view", group("system:serviceaccounts"))]],
    ["an account that is missing", named()],
    ["automount off", [named(), existing("api", false)]],
    ["the default account", [deployment(), existing("default")]],
    [
      "Vault's injector",
      [
        named({ podMetadata: { annotations: { "vault.hashicorp.com/agent-inject": "true" } } }),
        existing("api"),
      ],
    ],
  ]);
});

describe("the compliance checks of networks", () => {
  const policy = (spec, name = "api") =>
    object("NetworkPolicy", { name, spec: { policyTypes: ["Ingress"], ...spec } });
  const inhabited = [namespace(), pod()];
  checkTable("netpol-missing", [
    ["pods and no policy", inhabited, "major: no NetworkPolicy"],
    ["only allow-all", [...inhabited, policy({ ingress: [{}] })], "minor: only allow-all: api"],
    ["default deny beside it", [...inhabited, policy({ ingress: [{}] }), policy({}, "deny")]],
    [
      "a limit on egress",
      [...inhabited, policy({ ingress: [{}], policyTypes: ["Ingress", "Egress"] })],
    ],
    ["named callers", [...inhabited, policy({ ingress: [{ from: [{ podSelector: {} }] }] })]],
    ["only finished pods", [namespace(), pod({ status: { phase: "Succeeded" } })]],
    ["a system namespace", [namespace("kube-system"), pod({ namespace: "kube-system" })]],
  ]);

  const balancer = (spec = {}, annotations = {}, ip = "203.0.113.7") =>
    service(
      { type: "LoadBalancer", ports: [{ port: 5432 }, { port: 443 }], ...spec },
      { metadata: { annotations }, status: { loadBalancer: { ingress: [{ ip }] } } },
    );
  const open = "critical: TCP 5432 open to every source";
  checkTable("lb-world-open", [
    ["a database port, without its address", balancer(), open],
    [
      "a range that limits nothing",
      balancer({ loadBalancerSourceRanges: ["10.0.0.0/8", "0.0.0.0/0"] }),
      open,
    ],
    ["one known by its host name", balancer({}, {}, ""), open],
    ["source ranges", balancer({ loadBalancerSourceRanges: ["198.51.100.0/24"] })],
    [
      "ranges by annotation",
      balancer({}, { "service.beta.kubernetes.io/load-balancer-source-ranges": "198.51.100.0/24" }),
    ],
    ["an internal one", balancer({}, { "networking.gke.io/load-balancer-type": "Internal" })],
    ["a private address", balancer({}, {}, "10.1.2.3")],
    ["UDP and the web", balancer({ ports: [{ port: 22, protocol: "UDP" }, { port: 443 }] })],
    ["a ClusterIP", balancer({ type: "ClusterIP" })],
  ]);
});
