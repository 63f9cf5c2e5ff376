import assert from "node:assert/strict";
import { stringify } from "yaml";
import { packagePath } from "../../services/runtime/package.ts";
import { Launched } from "../../tools/dev/launch.ts";
import { runCommand } from "../support/cli.ts";
import { cleanup } from "../support/servers.ts";
import { append } from "../support/specification.ts";
import { allServices, incidents, openClass, startStack } from "../support/stack.ts";

describe("the commands", () => {
  const defer = cleanup(after);
  let stack;
  const envOf = (name) => ({ FLEETLOG_URL: stack.url, FLEETLOG_TOKEN: stack.token(name) });
  const kslate = (name, words, input?) => runCommand("kslate", words, { env: envOf(name), input });
  const fleetlog = (...words) => runCommand("fleetlog", words, { env: envOf("admin") });
  const json = async (running) => JSON.parse((await running).stdout);

  before(async () => {
    stack = await startStack(defer, { services: allServices });
    await stack.addIncidents();
    await stack.addKeys("writer");
  });

  it("applies a file as people save it: BOM, CRLF, comments and several documents", async () => {
    const counters = openClass("counters", {
      count: { type: "integer" },
      job: { type: "task" },
      notes: { type: "append" },
    });
    const text = `\ufeff# classes\n---\n${stringify(incidents)}---\n# nothing\n---\n${stringify(counters)}---\n`;
    assert.deepEqual(await kslate("admin", ["apply", "-f", "-"], text.replaceAll("\n", "\r\n")), {
      code: 0,
      stdout: "incidents unchanged (revision 1)\ncounters created (revision 1)\n",
      stderr: "",
    });
  });

  it("applies nothing from a file with a mistake, and says where that is", async () => {
    const good = stringify(openClass("good", { a: { type: "append" } }));
    const { code, stderr } = await kslate(
      "admin",
      ["apply", "-f", "-"],
      `${good}---\n${stringify(openClass("bad", { a: { type: "apend" } }))}`,
    );
    assert.equal(code, 1);
    assert.match(stderr, new RegExp(`-:${good.split("\n").length + 1}: spec.fields.a.type`));
    await assert.rejects(stack.admin.getClass("good"), { status: 404 });
  });

  it("writes by the field's type, and reads back", async () => {
    await stack.admin.applyClass(
      openClass("typed", {
        count: { type: "integer" },
        job: { type: "task" },
        notes: { type: "append" },
      }),
    );
    const write = async (...words) =>
      (await kslate("writer", ["write", "typed/a", ...words])).stdout;
    assert.equal(await write("count", "7"), "typed/a count@1\n");
    assert.equal(await write("notes", "7", "--based-on", "count@1"), "typed/a notes@1\n");
    assert.match(await write("job"), /^typed\/a job@1 until 2/);
    assert.equal(
      await write("job", "--op", "release", "--expected-version", "1"),
      "typed/a job@2\n",
    );
    const file =
      "writes:\n  - {op: append, field: notes, entry: {a: 1}}\n---\nop: append\nfield: notes\nentry: 8\n";
    assert.equal(
      (await kslate("writer", ["write", "typed/a", "-f", "-"], file)).stdout,
      "typed/a notes@2\ntyped/a notes@3\n",
    );
    const { fields } = await json(kslate("writer", ["get", "typed/a", "--json"]));
    assert.deepEqual(
      [fields.count.value, fields.notes.entries.map(({ value }) => value)],
      [7, ["7", { a: 1 }, 8]],
    );
    assert.match(
      (await kslate("writer", ["list", "typed", "count=7"])).stdout,
      /^RECORD +COUNT +JOB +UPDATED\ntyped\/a +7 /,
    );
    assert.deepEqual(await json(kslate("writer", ["list", "typed", "count=8", "--json"])), []);
    assert.equal((await json(kslate("writer", ["history", "typed/a", "--json"]))).length, 6);
  });

  it("fails with the refusal's body", async () => {
    const { code, stdout } = await kslate("remediator", [
      "write",
      "incidents/a",
      "actions_taken",
      "x",
      "--based-on",
      "status@1",
      "--json",
    ]);
    assert.deepEqual([code, JSON.parse(stdout).error], [1, "STALE_PREMISE"]);
  });

  it("keeps users' text from driving the terminal", async () => {
    await stack.write(
      "detector",
      "incidents/loud",
      append("symptoms", "\x1b[2Jforged\nrow\x9b\u202e"),
    );
    for (const { stdout } of await Promise.all([
      kslate("operator", ["get", "incidents/loud"]),
      kslate("operator", ["history", "incidents/loud"]),
      fleetlog("replay", "--record", "incidents/loud"),
      fleetlog("sql", "select value from record_history where record = 'incidents/loud'"),
    ])) {
      assert.ok(stdout.includes("\\u001b[2Jforged\\nrow\\u009b\\u202e"), stdout);
    }
  });

  it("watches", async () => {
    const script = packagePath("dist", "tools", "cli", "kslate.js");
    const watching = new Launched(["watch", "incidents/seen", "--after", "0", "--json"], {
      script,
      env: envOf("operator"),
    });
    defer(() => watching.stop());
    await stack.write("detector", "incidents/seen", append("symptoms", "now"));
    assert.equal(JSON.parse(await watching.until(() => watching.output)).value, "now");
  });

  it("prints SQL as an array of rows, and does not pass off part of an answer as all", async () => {
    assert.deepEqual(
      await json(
        fleetlog("sql", "--json", "select count(*) from record_classes where class = 'incidents'"),
      ),
      [{ count: 1 }],
    );
    const { code, stderr } = await fleetlog("sql", "select generate_series(1, 10001)");
    assert.equal(code, 3);
    assert.match(stderr, /first 10000 rows/);
  });

  it("rebuilds, and manages keys", async () => {
    assert.match((await fleetlog("rebuild")).stdout, /^Rebuilt from \d+ events/);
    const token = (
      await fleetlog("keys", "create", "grafana", "--grant", "forensics")
    ).stdout.trim();
    const query = () =>
      runCommand("fleetlog", ["sql", "select 1"], {
        env: { ...envOf("admin"), FLEETLOG_TOKEN: token },
      });
    assert.equal((await query()).code, 0);
    assert.match((await fleetlog("keys", "list")).stdout, /apikey:grafana +forensics/);
    await fleetlog("keys", "revoke", "grafana");
    assert.match((await query()).stderr, /revoked/);
  });

  it("says what to do when there is no server", async () => {
    const get = async (env) => (await runCommand("kslate", ["get", "a/b"], { env })).stderr;
    assert.match(
      await get({ FLEETLOG_DATA: "/nonexistent" }),
      /Run fleetlog dev, or set FLEETLOG_URL/,
    );
    assert.match(await get({ FLEETLOG_URL: stack.url }), /FLEETLOG_TOKEN is needed/);
    assert.match(
      await get({ FLEETLOG_URL: "http://127.0.0.1:2", FLEETLOG_TOKEN: "x" }),
      /no answer from .*ECONNREFUSED/,
    );
  });
});
