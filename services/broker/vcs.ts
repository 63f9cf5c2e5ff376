import type { Runtime, Service } from "../runtime/service.ts";
import type { Admission } from "./admission.ts";

export async function startVcs(_runtime: Runtime, _admission: Admission): Promise<Service> {
  return {};
}
