import { pathToFileURL } from "node:url";
import type { Hosted } from "../services/runtime/host.ts";
import { packagePath } from "../services/runtime/package.ts";
import { type ServiceName, serviceNames } from "./service-names.ts";

const modules = {
  records: () => import("../services/records/index.ts"),
  github: () => import("../services/github/index.ts"),
  watcher: () => import("../services/watcher/index.ts"),
  gateway: () => import("../services/gateway/index.ts"),
  broker: () => import("../services/broker/index.ts"),
  minter: () => import("../services/minter/index.ts"),
  gitops: () => import("../services/gitops/index.ts"),
  audit: () => import("../services/audit/index.ts"),
  agent: () => import("../services/agent/index.ts"),
  usage: () => import("../services/usage/index.ts"),
  projector: () => import("../services/projector/index.ts"),
  forensics: () => import("../services/forensics/index.ts"),
} satisfies Record<ServiceName, unknown>;

/** Loads only the services that a process hosts. This is the one place that knows them all. */
export async function loadServices(names: readonly ServiceName[] = serviceNames): Promise<Hosted> {
  // These two reach incidents through their own process's record API.
  const needed: ServiceName[] =
    names.includes("watcher") || names.includes("gateway") ? ["records", ...names] : [...names];
  const loaded = await Promise.all([...new Set(needed)].map((name) => modules[name]()));
  return {
    names: needed,
    services: loaded.map(({ start }) => start),
    projectorsModule: pathToFileURL(packagePath("dist", "tools", "projectors.js")).href,
  };
}
