import { managedRepository } from "../../schemas/repositories.ts";
import { Reactor } from "../../streams/index.ts";
import { allOf, type Runtime, type Service } from "../runtime/service.ts";
import { vcsOf } from "../runtime/vcs.ts";
import { AuditApi } from "./api.ts";
import { examinerOf, startCollector } from "./collector/index.ts";
import { scopeLabel } from "./labels.ts";
import { commandReactor, ledgerReactor } from "./reactors.ts";
import { auditRoutes } from "./routes.ts";
import { Runs } from "./runs.ts";
import type { Settings } from "./situation.ts";
import { Store } from "./store.ts";
import { loadStreams } from "./streams.ts";
import { auditTools } from "./tools.ts";

function settingsOf({ audits, vcs }: Runtime["config"]): Settings {
  const { FLEETLOG_AUDIT_REPOSITORY: named, FLEETLOG_AUDIT_SCOPE: scope } = audits;
  const managed = vcs.FLEETLOG_REPOSITORIES;
  return {
    repository: (named ? managedRepository(managed, named) : managed[0])?.repository,
    scope: scope ? scopeLabel(scope) : undefined,
    autoPromote: audits.KUBEAGENTS_AUDIT_AUTO_PROMOTE,
  };
}

export async function start(runtime: Runtime): Promise<Service> {
  const { config, log, draining } = runtime;
  const streams = await loadStreams(config.audits.FLEETLOG_AUDITS);
  const settings = settingsOf(config);
  const store = new Store(log);
  const audits = { store, streams, settings, vcs: vcsOf(runtime, "fleetlog:audit") };
  const runs = new Runs(audits, examinerOf(runtime), draining);
  const api = new AuditApi(audits, runs, draining);
  auditRoutes(runtime.http, api);
  auditTools(runtime.tools, api);
  const collector = await startCollector(runtime, streams, runs);
  const reactors = settings.repository
    ? [
        new Reactor(log, ledgerReactor(audits)),
        new Reactor(log, commandReactor(audits, settings.repository)),
      ]
    : [];
  // Their calls go through the listener, which is about to close.
  for (const reactor of reactors) draining.addEventListener("abort", () => void reactor.stop());
  const parts = allOf([collector, ...reactors]);
  return {
    assertReady: parts.assertReady,
    async stop() {
      await parts.stop?.();
      await store.stop();
    },
  };
}
