import { PassThrough } from "node:stream";
import { FleetlogError, messageOf } from "../../schemas/errors.ts";
import type { Runtime } from "../runtime/service.ts";
import { endOfResponse, sendLines } from "../runtime/streaming.ts";
import { runJob } from "./job.ts";

const schema = {
  summary: "Recreate the read models from the log",
  description: "Answers with a line of JSON for each step. It goes on if the caller hangs up.",
};

export function rebuildRoutes(runtime: Runtime): { ended(): Promise<void> | undefined } {
  const { http, log, logger, draining } = runtime;
  let running: Promise<void> | undefined;
  http.post("/v1/rebuild", { config: { access: "operate" }, schema }, async (_, reply) => {
    if (running) throw new FleetlogError("REBUILD_RUNNING", "a rebuild is already running");
    log.assertConnected();
    const steps = new PassThrough({ objectMode: true });
    // Until the first step, a failure can still be the response's status.
    await new Promise<void>((started, failed) => {
      running = runJob(runtime, "rebuild", draining, (progress) => {
        started();
        steps.write([progress]);
      })
        .catch((error) => {
          logger.warn(`rebuild: ${messageOf(error)}`);
          failed(error);
          steps.write([error.body ?? { error: "INTERNAL", message: messageOf(error) }]);
        })
        .finally(() => {
          running = undefined;
          steps.end();
        });
    });
    await sendLines(reply, endOfResponse(reply.raw, draining), steps);
  });
  return { ended: () => running };
}
