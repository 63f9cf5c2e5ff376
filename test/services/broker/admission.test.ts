import assert from "node:assert/strict";
import { setImmediate as nextTurn } from "node:timers/promises";
import * as fc from "fast-check";
import { Registry } from "prom-client";
import { ExecVariables } from "../../../schemas/variables/exec.ts";
import { Admission, capacityOf } from "../../../services/broker/admission.ts";

const never = new AbortController().signal;
const oneSlot = { CREDENTIAL_PROXY_MAX_CONCURRENT_COMMANDS: "1" };

function admissionWith(variables) {
  const metrics = new Registry();
  const exec = ExecVariables.parse({ FLEETLOG_EXEC_MEMORY: "64GiB", ...variables });
  const admission = new Admission({ config: { exec }, metrics });
  const hold = (session?) => {
    const { promise: released, resolve: release } = Promise.withResolvers();
    const running = admission.run(never, () => released, session);
    return () => Promise.all([release(), running]);
  };
  const lines = async () =>
    (await metrics.metrics()).replaceAll("kubeagents_credential_proxy_", "").split("\n");
  return { admission, hold, lines };
}

describe("admission", () => {
  it("admits four commands in 1 GiB and eight in 2, and has no budget under its floor", () => {
    const admitted = [1024, 2048, 400, 0].map((MiB) => {
      const { commands, bound, budgetBytes } = capacityOf(ExecVariables.parse({}), MiB * 2 ** 20);
      return [commands, bound, budgetBytes !== undefined];
    });
    assert.deepEqual(admitted, [
      [4, "budget", true],
      [8, "slot", true],
      [8, "slot", false],
      [8, "slot", false],
    ]);
  });

  it("keeps order and its cap, and loses no slot, whoever fails or hangs up", () =>
    fc.assert(
      fc.property(fc.array(fc.constantFrom("ends", "fails", "leaves")), async (fates) => {
        const { admission, lines } = admissionWith({
          CREDENTIAL_PROXY_MAX_CONCURRENT_COMMANDS: "2",
        });
        const started = [];
        let [running, most] = [0, 0];
        const calls = fates.map((fate, index) => {
          const caller = new AbortController();
          const call = admission.run(caller.signal, async () => {
            started.push(index);
            most = Math.max(most, ++running);
            await nextTurn();
            running -= 1;
            if (fate === "fails") throw new Error(fate);
          });
          if (fate === "leaves") caller.abort();
          return call;
        });
        await Promise.allSettled(calls);
        assert.deepEqual(
          started,
          [...fates.keys()].filter((at) => at < 2 || fates[at] !== "leaves"),
        );
        assert.ok(most <= 2 && (await lines()).includes("slots_in_use 0"));
      }),
    ));

  for (const [bound, variables] of [
    ["slot", oneSlot],
    ["budget", { FLEETLOG_EXEC_MEMORY: "512MiB" }],
  ]) {
    it(`says that it was the ${bound} that held or refused a command`, async () => {
      const { admission, hold, lines } = admissionWith({
        ...variables,
        FLEETLOG_EXEC_WAIT_SECONDS: "0.02",
      });
      const release = hold();
      const { body, status } = await admission.run(never, assert.fail).catch((error) => error);
      assert.deepEqual(
        [status, body.status, body.code, body.bound],
        [503, "busy", "CREDENTIAL_PROXY_BUSY", bound],
      );
      assert.ok((await lines()).includes(`child_memory_reserved_bytes ${176 * 2 ** 20}`));
      await Promise.all([admission.run(never, async () => {}), release()]);
      const expected = [
        `admission_refusals_total{bound="${bound}"} 1`,
        `admission_wait_seconds_count{bound="${bound}"} 1`,
        'admission_wait_seconds_bucket{le="15",bound="none"} 1',
      ];
      const seen = await lines();
      assert.deepEqual(
        expected.filter((line) => !seen.includes(line)),
        [],
      );
    });
  }

  it("refuses a session's third command at once, and no other session's", async () => {
    const { admission, hold, lines } = admissionWith({ FLEETLOG_EXEC_MEMORY: "100MiB" });
    const releases = [hold("a"), hold("a"), hold("b")];
    await assert.rejects(admission.run(never, assert.fail, "a"), /this session/);
    await Promise.all(releases.map((release) => release()));
    assert.equal(await admission.run(never, async () => "ran", "a"), "ran");
    assert.ok(!(await lines()).join().includes("budget_bytes"));
  });
});
