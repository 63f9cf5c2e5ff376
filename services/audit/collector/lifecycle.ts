import { faults, podFields, reliabilityCheck } from "./check.ts";
import type { Workload } from "./objects.ts";
import { type Container, type Hook, lastingContainers } from "./pod-spec.ts";
import { servicesOf, type View } from "./view.ts";

const proxies = ["istio-proxy", "cloud-sql-proxy", "gke-metadata-server"];

function ownContainers({ template }: Workload): Container[] {
  return template.spec.containers.filter(({ name }) => !proxies.includes(name));
}

function lacking(containers: Container[], probe: "readinessProbe" | "livenessProbe"): string[] {
  return containers.flatMap((container) =>
    container[probe] ? [] : `${container.name}: no ${probe}`,
  );
}

const probesReadiness = reliabilityCheck({
  title: "takes traffic without a readiness probe",
  impact: "Requests go to pods that are still starting, and a broken release rolls out in full.",
  action: "Add a readinessProbe that passes only when the container can serve.",
  rationale: "Services and rollouts both wait for it.",
  risk: "A probe that depends on a shared backend takes every pod out at once.",
  needs: ["services"],
  proof: podFields("*.name", "*.readinessProbe.periodSeconds"),
  judge(workload, view) {
    if (servicesOf(view, workload).length === 0) return;
    return faults("major", lacking(ownContainers(workload), "readinessProbe"));
  },
});

const probesLiveness = reliabilityCheck({
  title: "has no liveness probe",
  impact: "A container that hangs stays hung until somebody restarts it.",
  action: "Add a livenessProbe that tests only the process itself.",
  rationale: "The kubelet then restarts it.",
  risk: "A strict probe restarts containers that are merely busy.",
  proof: podFields("*.name", "*.livenessProbe.periodSeconds"),
  judge: (workload) => faults("minor", lacking(ownContainers(workload), "livenessProbe")),
});

const livenessPreemptsReadiness = reliabilityCheck({
  title: "is restarted before it is taken out of service",
  impact: "A slow spell kills containers that still have traffic, which overloads the rest.",
  action: "Give the liveness probe a higher failureThreshold, or a test of its own.",
  rationale: "Shedding traffic first lets a busy container recover.",
  risk: "A container that really hangs is restarted later.",
  proof: podFields(
    ...["livenessProbe", "readinessProbe"].flatMap((probe) =>
      ["initialDelaySeconds", "failureThreshold", "periodSeconds"].map(
        (key) => `*.${probe}.${key}`,
      ),
    ),
  ),
  judge(workload) {
    const lines = ownContainers(workload).flatMap(({ name, livenessProbe, readinessProbe }) => {
      if (!livenessProbe || livenessProbe.handler !== readinessProbe?.handler) return [];
      const [restart, unready] = [
        livenessProbe.failsAfterSeconds,
        readinessProbe.failsAfterSeconds,
      ];
      if (restart > unready) return [];
      return `${name}: one test restarts it after ${restart} s and unreadies it after ${unready} s`;
    });
    return faults("major", lines);
  },
});

/** Those with a port that a Service sends to. Where none declares it, any may serve. */
function servingContainers(workload: Workload, view: View): Container[] {
  const services = servicesOf(view, workload);
  if (services.length === 0) return [];
  const targets = new Set(
    services.flatMap(({ spec }) => spec.ports.map(({ port, targetPort }) => targetPort ?? port)),
  );
  const containers = ownContainers(workload);
  const named = containers.filter(({ ports }) =>
    ports.some(({ name = "", containerPort }) => targets.has(name) || targets.has(containerPort)),
  );
  return named.length > 0 ? named : containers;
}

const rolloutDropsTraffic = reliabilityCheck({
  title: "drops requests when a pod stops",
  impact:
    "A pod is told to stop while proxies still send to it, so each rollout fails some requests.",
  action: "Add a preStop hook that sleeps for a few seconds.",
  rationale: "The pod then serves until every proxy has heard that it is leaving.",
  risk: "Each pod takes that much longer to stop.",
  needs: ["services"],
  proof: podFields("*.name", "*.lifecycle.preStop"),
  judge(workload, view) {
    if (workload.replicas === 1) return;
    const abrupt = servingContainers(workload, view).filter(({ lifecycle }) => !lifecycle?.preStop);
    return faults(
      "major",
      abrupt.map(({ name }) => `${name}: no preStop hook`),
    );
  },
});

const unitSeconds: Record<string, number> = { m: 60, h: 3600, d: 86_400 };

/** The longest, since which of a script's sleeps run cannot be told. */
function sleepSeconds({ sleep, exec }: Hook): number {
  const sleeps = (exec?.command.join(" ") ?? "").matchAll(
    /\bsleep {1,8}(\d{1,9}(?:\.\d{1,9})?)([smhd]?)\b/g,
  );
  return [...sleeps].reduce(
    (longest, [, count, unit = ""]) => Math.max(longest, Number(count) * (unitSeconds[unit] ?? 1)),
    sleep?.seconds ?? 0,
  );
}

const prestopOutlivesGrace = reliabilityCheck({
  title: "sleeps through its grace period",
  impact: "The container is killed with no time left to finish its work.",
  action: "Raise terminationGracePeriodSeconds above the sleep plus the time to shut down.",
  rationale: "The hook's time counts against the grace period.",
  risk: "Drains and rollouts take longer.",
  proof: podFields("terminationGracePeriodSeconds", "*.name", "*.lifecycle.preStop"),
  judge({ template: { spec } }) {
    const grace = spec.terminationGracePeriodSeconds;
    const lines = lastingContainers(spec).flatMap(({ name, lifecycle }) => {
      const seconds = sleepSeconds(lifecycle?.preStop ?? {});
      return seconds > 0 && seconds >= grace ? `${name}: sleeps ${seconds} s of ${grace} s` : [];
    });
    return faults("major", lines);
  },
});

export const lifecycleChecks = {
  "probes-readiness": probesReadiness,
  "probes-liveness": probesLiveness,
  "liveness-preempts-readiness": livenessPreemptsReadiness,
  "rollout-drops-traffic": rolloutDropsTraffic,
  "prestop-outlives-grace": prestopOutlivesGrace,
};
