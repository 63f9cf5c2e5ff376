import { setTimeout as sleep } from "node:timers/promises";
import { databaseUnavailable } from "../runtime/database.ts";
import type { Runtime } from "../runtime/service.ts";
import { endOfResponse, sendLines } from "../runtime/streaming.ts";
import { Rebuild } from "./rebuild.ts";

const progressMs = 500;

export function rebuildRoutes(runtime: Runtime): void {
  const schema = {
    summary: "Recreate the read models from the log",
    description: "Answers with a line of JSON for each step. It goes on if the caller hangs up.",
  };
  runtime.http.post("/v1/rebuild", { config: { access: "operate" }, schema }, async (_, reply) => {
    const rebuild = new Rebuild(runtime);
    let finished = Promise.resolve(false);
    await new Promise<void>((started, failed) => {
      finished = rebuild.run(started).then(
        () => true,
        (error) => Promise.reject(databaseUnavailable(error)),
      );
      finished.catch((error) => {
        runtime.logger.warn(`rebuild: ${error.message}`);
        failed(error);
      });
    });
    async function* progress() {
      do yield [rebuild.progress];
      while (!(await Promise.race([finished, sleep(progressMs, false)])));
      yield [rebuild.progress];
    }
    await sendLines(reply, endOfResponse(reply.raw, runtime.draining), progress());
  });
}
