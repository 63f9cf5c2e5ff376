import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import { packagePath } from "../../services/runtime/package.ts";
import { collect } from "../../tools/cli/output.ts";
import { verify } from "../../tools/verify/rules.ts";
import { runCommand } from "../support/cli.ts";
import { eventually, times } from "../support/eventually.ts";
import { cleanup } from "../support/servers.ts";
import { plan, set } from "../support/specification.ts";
import { startStack } from "../support/stack.ts";

describe("the example agents", () => {
  const defer = cleanup();
  let stack;

  function launch(program, words, env) {
    const child = spawn(program, words, {
      env: { PATH: process.env.PATH, ...env },
      stdio: ["pipe", "ignore", "inherit"],
    });
    const exited = once(child, "exit");
    defer(() => child.kill("SIGKILL") && exited);
    return child;
  }
  const envOf = (role) => ({ FLEETLOG_URL: stack.url, FLEETLOG_TOKEN: stack.token(role) });
  const start = (role) =>
    launch(
      process.execPath,
      [packagePath("dist", "tools", "examples", "fleet.js"), role],
      envOf(role),
    );

  beforeEach(async () => {
    stack = await startStack(defer);
    await stack.addIncidents();
  });

  it("end 200 incidents while plans change and copies die, with no action on a replaced plan", async function () {
    this.timeout(150_000);
    const ids = times(200, (index) => `inc-${index}`);
    const [detector] = ["detector", "diagnoser", "communicator"].map(start);
    const copies = times(4, () => start("remediator"));
    let kills = 0;
    const killing = setInterval(() => {
      copies[kills % 4].kill("SIGKILL");
      copies[kills++ % 4] = start("remediator");
    }, 1500);
    defer(() => clearInterval(killing));
    await pLimit(8).map(ids, async (id) => {
      for (const symptom of ["errors", "replica lag", "a full disk", "recovered"]) {
        detector.stdin.write(`${id} ${symptom}\n`);
        await sleep(120);
      }
    });
    await eventually(async () => {
      await sleep(300);
      assert.equal(
        (await collect(stack.admin.list("incidents", { status: "resolved" }))).length,
        200,
      );
    }, 120_000);
    clearInterval(killing);
    const { spec } = await stack.admin.getClass("incidents");
    const totals = { lapses: 0, replans: 0 };
    for (const id of ids) {
      const history = await collect(stack.admin.history(`incidents/${id}`));
      let current = { version: 0 };
      for (const entry of history.filter(({ outcome }) => outcome === "accepted")) {
        if (entry.op === "lapse") totals.lapses += 1;
        if (entry.op === "set" && entry.field === "planned_action") {
          totals.replans += Number(entry.version > 1);
          current = { ...entry, acted: false };
        }
        if (entry.op !== "append" || entry.field !== "actions_taken") continue;
        assert.deepEqual([entry.value, current.acted], [`executed: ${current.value}`, false]);
        current.acted = true;
      }
      assert.deepEqual(verify(spec, history), []);
    }
    assert.ok(
      totals.lapses > 0 && totals.replans > 0,
      `the run was too calm: ${JSON.stringify(totals)}`,
    );
    assert.equal(
      (await runCommand("kslate", ["verify", "incidents/inc-7"], { env: envOf("operator") })).code,
      0,
    );
  });

  it("include the manual's Python sample, which passes verify --move", async () => {
    const manual = await readFile(packagePath("docs", "agents.md"), "utf8");
    const sample = /```python\n(.*?)```/s.exec(manual)[1];
    await stack.as("detector").write("incidents/a", set("status", "open"));
    await stack.as("diagnoser").write("incidents/a", plan("restart"));
    launch("python3", ["-c", sample], {
      ...envOf("remediator"),
      PYTHONPATH: packagePath("tools", "python"),
    });
    await eventually(async () =>
      assert.equal((await stack.admin.get("incidents/a")).fields.actions_taken.version, 1),
    );
    const words = ["verify", "incidents/a", "--move", "planned_action=fail over", "--watch", "20s"];
    const { code, stdout } = await runCommand("kslate", words, { env: envOf("diagnoser") });
    assert.match(stdout, /After planned_action@2:.*executed: fail over.*passed/s);
    assert.equal(code, 0);
  });
});
