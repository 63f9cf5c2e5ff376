import { allOf, type Runtime, type Service } from "../runtime/service.ts";
import { Admission } from "./admission.ts";
import { startExec } from "./exec.ts";
import { countRequests } from "./exec-metrics.ts";
import { startVcs } from "./vcs.ts";

export async function start(runtime: Runtime): Promise<Service> {
  countRequests(runtime.http, runtime.metrics);
  const admission = new Admission(runtime);
  return allOf([await startExec(runtime, admission), await startVcs(runtime, admission)]);
}
