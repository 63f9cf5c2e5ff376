import { run } from "../dev/cache.ts";
import { describe, drive } from "./load.ts";
import { Subject } from "./subject.ts";

const command = JSON.stringify({ argv: ["kubectl", "version", "--client"] });

/** What the broker adds to a command. `true` stands for kubectl, whose own time would hide it. */
export function brokerBench(): Promise<void> {
  const measure = async (subject: Subject) => {
    const headers = `authorization: Bearer ${subject.dev.keys.admin}\r\n`;
    const brokered = (await subject.callers(64)).map(
      (call) => () => call("/v1/exec", command, headers),
    );
    await drive(brokered.slice(0, 8), { seconds: 1 });
    console.log("Commands that do nothing, each with two synced audit records");
    const direct = await drive([() => run("true")], { seconds: 3 });
    console.log(`  started directly, one at a time: ${describe(direct)}`);
    for (const callers of [1, 8, 64]) {
      const measured = await drive(brokered.slice(0, callers), { seconds: 4 });
      console.log(`  through the broker, ${callers} at a time: ${describe(measured)}`);
    }
    console.log(`  SQL caught up in ${(await subject.settle()).toFixed(1)} s`);
  };
  return Subject.use(measure, [], { FLEETLOG_KUBECTL: "true" });
}
