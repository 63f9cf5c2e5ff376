import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { packagePath } from "../../../services/runtime/package.ts";
import { collect } from "../../../tools/cli/output.ts";
import { eventually, times } from "../../support/eventually.ts";
import { lossyProxy } from "../../support/proxy.ts";
import { cleanup } from "../../support/servers.ts";
import { append, checkpoint, plan, set } from "../../support/specification.ts";
import { startStack } from "../../support/stack.ts";

const puppets = { TypeScript: [process.execPath, "puppet.mjs"], Python: ["python3", "puppet.py"] };

for (const [language, [program, script]] of Object.entries(puppets)) {
  describe(`the ${language} agent loop`, () => {
    const defer = cleanup();
    let stack;
    const acted = (text = "done") => [append("actions_taken", text)];
    const replan = (replacing, id = "a") =>
      stack.as("diagnoser").write(`incidents/${id}`, plan(`plan ${replacing + 1}`, replacing));
    const open = (id = "a") => stack.as("detector").write(`incidents/${id}`, set("status", "open"));
    const history = (id = "a") => collect(stack.admin.history(`incidents/${id}`));
    const actions = async (id?) =>
      (await history(id))
        .filter(({ field }) => field === "actions_taken")
        .map(({ outcome, based_on }) => `${outcome} ${based_on}`);
    const becomes = (look, expected) =>
      eventually(async () => assert.deepEqual(await look(), expected));
    const holder = async () =>
      (await stack.admin.get("incidents/a")).fields.remediation.value?.holder;

    /** A copy of the remediator, unless `options` say otherwise. */
    function start({ as = "remediator", ...options } = {}) {
      const settings = {
        url: stack.url,
        token: stack.token(as),
        className: "incidents",
        filters: { status: "open" },
        reads: ["planned_action"],
        writes: ["actions_taken"],
        claimField: "remediation",
        ...options,
      };
      const env = { ...process.env, PYTHONPATH: packagePath("tools", "python") };
      const child = spawn(
        program,
        [packagePath("test", "tools", "loop", script), JSON.stringify(settings)],
        { env },
      );
      const exited = once(child, "close");
      defer(() => child.kill("SIGKILL") && exited);
      const said = [];
      let errors = "";
      createInterface(child.stdout).on("line", (line) => said.push(JSON.parse(line)));
      child.stderr.on("data", (text) => {
        errors += text;
      });
      const next = (kind) =>
        eventually(() => {
          const index = said.findIndex((message) => kind in message);
          assert.ok(index >= 0, `no ${kind} yet; ${errors}`);
          return said.splice(index, 1)[0];
        });
      const order = ({ call }, what) => child.stdin.write(`${JSON.stringify({ call, ...what })}\n`);
      return {
        child,
        exited,
        said,
        next,
        order,
        errors: () => errors,
        decides: () => next("call"),
      };
    }

    beforeEach(async () => {
      stack = await startStack(defer);
      await stack.addIncidents();
      await open();
    });

    it("waits for a premise, then claims, cites, acknowledges and releases", async () => {
      const agent = start({ writes: ["actions_taken", "status"] });
      await replan(0, "not-open");
      await replan(0);
      const call = await agent.decides();
      assert.deepEqual(
        [call.record, call.fields.planned_action.value, await holder()],
        ["incidents/a", "plan 1", "apikey:remediator"],
      );
      // The same in both languages, so that their copies can share work.
      assert.equal(call.key, "30e9c5de68046587954a68d63d6909e6");
      agent.order(call, { writes: [...acted(), set("status", "mitigating")] });
      await becomes(
        async () => (await history()).slice(2).map(({ op }) => op),
        ["claim", "append", "set", "ack", "release"],
      );
      assert.deepEqual(await actions(), ["accepted planned_action@1,remediation@1"]);
    });

    it("is aborted when a premise moves, and decides again with another key", async () => {
      await replan(0);
      const agent = start();
      const first = await agent.decides();
      await replan(1);
      await agent.next("aborted");
      agent.order(first, { writes: acted("too late") });
      const second = await agent.decides();
      assert.notEqual(second.key, first.key);
      await replan(2);
      await agent.next("aborted");
      agent.order(second, { fail: "stopped early" });
      agent.order(await agent.decides(), { writes: acted() });
      await becomes(actions, [
        "STALE_PREMISE planned_action@1,remediation@1",
        "accepted planned_action@3,remediation@1",
      ]);
      assert.deepEqual(agent.said, []);
    });

    it("gives up its claim after a bounded number of stale decisions, and comes back", async () => {
      await replan(0);
      const agent = start({ maxAttempts: 2 });
      for (const version of [1, 2]) {
        const call = await agent.decides();
        await replan(version);
        agent.order(call, { writes: acted() });
      }
      assert.match((await agent.next("error")).error, /moved under 2 decisions/);
      assert.equal((await agent.decides()).fields.remediation.version, 3);
    });

    it("never runs on handled versions again, in any copy, even if it wrote nothing", async () => {
      await replan(0);
      const first = start();
      first.order(await first.decides(), { writes: [] });
      await becomes(holder, undefined);
      first.child.kill("SIGKILL");
      await open("b");
      await replan(0, "b");
      assert.equal((await start().decides()).record, "incidents/b");
    });

    it("renews its lease, and after a crash another copy goes on with the key and checkpoint", async () => {
      await replan(0);
      const first = start({ leaseSeconds: 1.5 });
      const call = await first.decides();
      const second = start();
      first.order(call, { checkpoint: { progress: "half" } });
      await first.next("saved");
      await sleep(2000);
      assert.deepEqual([first.said, second.said], [[], []]);
      first.child.kill("SIGKILL");
      assert.equal((await second.decides()).key, call.key);
      assert.deepEqual((await stack.admin.get("incidents/a")).checkpoints.remediator.sections, {
        progress: "half",
      });
    });

    it("is aborted when its lease runs out unheard, and what it then writes is refused", async () => {
      await replan(0);
      const proxy = await lossyProxy(defer, stack.url);
      const agent = start({ url: proxy.url, leaseSeconds: 0.6 });
      const call = await agent.decides();
      proxy.toServer = proxy.toClient = () => false;
      await agent.next("aborted");
      await becomes(holder, undefined);
      proxy.toServer = proxy.toClient = () => true;
      proxy.cut();
      agent.order(call, { writes: acted() });
      await becomes(actions, ["STALE_PREMISE planned_action@1,remediation@1"]);
      assert.equal((await agent.decides()).key, call.key);
    });

    it("releases and reports on an error, and tries again later", async () => {
      await replan(0);
      const agent = start();
      agent.order(await agent.decides(), { fail: "no route to host" });
      assert.equal((await agent.next("error")).error, "no route to host");
      agent.order(await agent.decides(), { writes: [...acted(), append("symptoms", "not mine")] });
      assert.match((await agent.next("error")).error, /tried to append symptoms/);
      assert.deepEqual(
        (await history()).slice(2).map(({ op }) => op),
        ["claim", "release", "claim", "release"],
      );
    });

    it("on SIGTERM, records finished work, releases the rest unhandled, and exits", async () => {
      await open("b");
      await Promise.all([replan(0), replan(0, "b")]);
      const agent = start({ concurrency: 2 });
      const calls = [await agent.decides(), await agent.decides()].sort((a, b) =>
        a.record.localeCompare(b.record),
      );
      agent.child.kill("SIGTERM");
      await agent.next("aborted");
      await agent.next("aborted");
      agent.order(calls[0], { writes: [] });
      agent.order(calls[1], { writes: [...acted(), checkpoint({ progress: "done" })] });
      assert.deepEqual(await agent.exited, [0, null]);
      assert.deepEqual(
        (await history()).slice(2).map(({ op }) => op),
        ["claim", "release"],
      );
      assert.equal((await actions("b")).length, 1);
    });

    it("rides out a lost answer and a server restart without writing twice", async () => {
      await replan(0);
      const proxy = await lossyProxy(defer, stack.url);
      const agent = start({ url: proxy.url });
      const call = await agent.decides();
      proxy.toClient = () => false;
      agent.order(call, { writes: acted() });
      await becomes(async () => (await actions()).length, 1);
      await stack.restart();
      proxy.cut();
      proxy.toClient = () => true;
      await replan(1);
      const next = await agent.decides();
      assert.equal(next.fields.planned_action.version, 2);
      assert.deepEqual(await actions(), ["accepted planned_action@1,remediation@1"]);
    });

    it("works no more records at once than it may", async () => {
      for (const id of times(5, (index) => `r${index}`))
        await Promise.all([open(id), replan(0, id)]);
      const agent = start({ concurrency: 2 });
      const calls = [await agent.decides(), await agent.decides()];
      const claimed = () => collect(stack.admin.list("incidents", { remediation: "claimed" }));
      for (let done = 0; done < 3; done++) {
        assert.equal((await claimed()).length, 2);
        agent.order(calls[done], { writes: acted() });
        calls.push(await agent.decides());
      }
      assert.equal(new Set(calls.map(({ record }) => record)).size, 5);
    });

    it("without a claim, lands one copy's writes, and does not wake itself", async () => {
      const options = {
        as: "diagnoser",
        claimField: undefined,
        reads: ["symptoms", "hypotheses"],
        writes: ["hypotheses"],
      };
      const copies = [start(options), start(options)];
      await stack.as("detector").write("incidents/a", append("symptoms", 1));
      const calls = await Promise.all(copies.map((copy) => copy.decides()));
      for (const [index, copy] of copies.entries())
        copy.order(calls[index], { writes: [append("hypotheses", index)] });
      await eventually(async () =>
        assert.ok((await history()).some(({ outcome }) => outcome === "STALE_PREMISE")),
      );
      await stack.as("detector").write("incidents/a", append("symptoms", 2));
      for (const copy of copies) {
        const { fields } = await copy.decides();
        assert.deepEqual([fields.symptoms.version, fields.hypotheses.version], [2, 1]);
      }
    });

    it("runs a single cycle", async () => {
      await replan(0);
      const agent = start({ once: "incidents/a" });
      const call = await agent.decides();
      assert.equal((await start({ once: "incidents/a" }).next("outcome")).outcome, "busy");
      await replan(1);
      await agent.next("aborted");
      agent.order(call, { writes: [] });
      agent.order(await agent.decides(), { writes: acted() });
      assert.equal((await agent.next("outcome")).outcome, "written");
      assert.equal((await start({ once: "incidents/a" }).next("outcome")).outcome, "idle");
    });

    it("refuses to start with a field that it could never use", async () => {
      const agent = start({ writes: ["customer_updates"] });
      assert.deepEqual(await agent.exited, [1, null]);
      assert.match(agent.errors(), /no field customer_updates that apikey:remediator may write/);
    });
  });
}
