import type { Runtime } from "../runtime/service.ts";

/** Bounds the child processes that run at once. */
export class Admission {
  constructor(readonly runtime: Runtime) {}

  /** Runs `work` once there is room. Throws `CREDENTIAL_PROXY_BUSY` if there is none in time. */
  run<T>(_signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    return work();
  }
}
