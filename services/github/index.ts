import { Appender } from "../../streams/index.ts";
import { allOf, type Runtime, type Service } from "../runtime/service.ts";
import { vcsOf } from "../runtime/vcs.ts";
import { identity } from "./inputs.ts";
import { mergeReactor } from "./merges.ts";
import { Poller } from "./poller.ts";
import { webhookRoutes } from "./routes.ts";

export function start(runtime: Runtime): Service {
  const { log, http, config } = runtime;
  const appender = new Appender(log, "GITHUB");
  webhookRoutes(http, appender, config.webhookSecret);
  const webhooks = { assertReady: () => log.assertConnected() };
  if (config.vcs.FLEETLOG_REPOSITORIES.length === 0) return webhooks;
  const vcs = vcsOf(runtime, identity);
  const merges = mergeReactor(runtime, vcs, appender);
  if (config.vcs.FLEETLOG_GITHUB_POLL_SECONDS === 0) return allOf([webhooks, merges]);
  return allOf([webhooks, merges, new Poller(runtime, vcs, appender, () => merges.isReady)]);
}
