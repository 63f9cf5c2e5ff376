export const audit = "reliability";
export const roster = ["no-pdb", "blocking-pdb", "no-hpa"];

export const stream = {
  id: audit,
  name: "Reliability",
  runner: "executor",
  checks: roster,
  declarable: ["no-pdb"],
};

/** A critical finding on a Deployment, with a manifest fix unless `rest` says otherwise. */
export function finding(name, rest = {}) {
  return {
    check: "no-pdb",
    severity: "critical",
    title: `${name} has no budget`,
    cluster: "prod",
    namespace: "shop",
    object: `Deployment/${name}`,
    impact: "A drain takes it down.",
    evidence: { command: `kubectl get pdb -n shop -l app=${name}`, excerpt: "No resources found" },
    recommendation: { action: "Add one.", rationale: "Drains.", risk: "None." },
    remediation: { kind: "manifest", path: pathOf(name) },
    ...rest,
  };
}

export const manual = (name, rest = {}) =>
  finding(name, { remediation: { kind: "manual" }, ...rest });
export const pathOf = (name) => `clusters/prod/${name}-pdb.yaml`;
export const fixIn = (path) => ({ remediation: { kind: "manifest", path } });
export const idOf = (name) => `no-pdb.prod.shop.deployment-${name}`;

export function cluster(name, checks = roster, rest = {}) {
  const checks_run = checks.map((check) => ({ check, command: "kubectl get deploy,pdb -A" }));
  return { name, location: "us-east1", project: "acme", checks_run, ...rest };
}

export function documentOf(findings, rest = {}) {
  return { audit, scope: { clusters: [cluster("prod")] }, findings, ...rest };
}

export function filesOf(findings, version = "") {
  const paths = new Set(findings.flatMap(({ remediation }) => remediation.path ?? []));
  return [...paths].map((path) => ({ path, content: `# ${path}${version}\n` }));
}

export function explaining(...findings) {
  const reason = "the budget is in place now";
  const entryOf = ({ check, cluster, namespace, object }) => ({
    check,
    cluster,
    namespace,
    object,
  });
  return { resolved_because: findings.map((one) => ({ ...entryOf(one), reason })) };
}

export const partial = {
  scope: { clusters: [cluster("prod")], skipped: [{ cluster: "edge", reason: "timed out" }] },
};

/** What a collector that evaluated `checks` on prod would hand in. */
export function manifestOf(flagged, checks = roster) {
  const run = { command: "kubectl get deploy -A", rc: 0, duration_s: 0, output_sha256: "" };
  const candidates = flagged.map(({ check, namespace, object, severity, needs_triage }) => ({
    ...{ check, namespace, object, severity, needs_triage },
    ...{ excerpt: "as the collector saw it", impact: "Drains." },
  }));
  const prod = {
    ...{ name: "prod", outcome: "collected", candidates },
    commands: checks.map((check) => ({ check, ...run })),
    ...{ checks_not_applicable: [], checks_unevaluated: [] },
  };
  return { version: 1, audit, clusters: [prod] };
}
