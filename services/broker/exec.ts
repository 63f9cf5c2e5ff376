import type { Runtime, Service } from "../runtime/service.ts";
import type { Admission } from "./admission.ts";

export async function startExec(_runtime: Runtime, _admission: Admission): Promise<Service> {
  return {};
}
