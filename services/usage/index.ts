import type { Runtime, Service } from "../runtime/service.ts";

export function start(_runtime: Runtime): Service {
  return {};
}
