import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { playLongIncident } from "../../tools/bench/long-incident.ts";
import { freePort } from "../../tools/dev/folder.ts";
import { documentOf, explaining, manual, roster } from "../support/audit/documents.ts";
import { newPage, shows, signInWithKey, startBrowser } from "../support/browser.ts";
import { lossyProxy } from "../support/proxy.ts";
import { cleanup, scratchFolder } from "../support/servers.ts";
import { append } from "../support/specification.ts";
import { adminKey, startStack } from "../support/stack.ts";

describe("the console as things happen", () => {
  const defer = cleanup(after);
  const problems = [];
  let browser;
  let stack;
  let page;

  const lines = () => page.locator(".row .line");
  const report = (id, text) => stack.write("detector", `incidents/${id}`, append("symptoms", text));
  const open = (path, key = adminKey, { url } = stack) =>
    signInWithKey(page, `${url}/console/${path}`, key);

  before(async () => {
    browser = await startBrowser(defer);
    const env = {
      FLEETLOG_LOGS_LINK: "https://logs.example.com/?event={id}",
      FLEETLOG_AUDITS: join(await scratchFolder(defer), "audits.json"),
    };
    await writeFile(
      env.FLEETLOG_AUDITS,
      JSON.stringify({ streams: { reliability: { checks: roster } } }),
    );
    stack = await startStack(defer, {
      services: ["records", "projector", "forensics", "audit"],
      env,
    });
    await stack.addIncidents();
  });
  beforeEach(async () => {
    page = await newPage(browser, problems);
  });
  afterEach(async () => {
    await page.context().close();
    assert.deepEqual(problems.splice(0), []);
  });

  it("adds an incident to an empty list, and follows its status", async () => {
    await open("");
    await shows(page.getByRole("main"), /No records yet/);
    await report("new", "disk full");
    await shows(page.locator("tbody tr"), /^new disk full/);
    await stack.write("detector", "incidents/new", { op: "set", field: "status", value: "open" });
    await shows(page.locator("tbody tr"), /^new open disk full/);
  });

  for (const name of ["admin", "operator"]) {
    it(`misses and repeats nothing for ${name} while the network is cut`, async () => {
      await report(name, "one");
      const proxy = await lossyProxy(defer, stack.url);
      await open(`records/incidents/${name}`, stack.token(name), proxy);
      await report(name, "two");
      await shows(lines(), ["one", "two"]);
      proxy.toServer = () => void proxy.cut();
      proxy.cut();
      await shows(page.locator(".liveness"), ["Reconnecting…"]);
      await report(name, "three");
      proxy.toServer = () => true;
      await shows(lines(), ["one", "two", "three"]);
      await shows(page.locator(".liveness"), ["Live"]);
    });
  }

  it("puts a call's end in the place of its start", async () => {
    const call = { tool: "grep", request_id: "1", record: "incidents/calling" };
    const submit = (rest) =>
      stack.call("detector", "POST", "/v1/tool-calls", { records: [{ ...call, ...rest }] });
    await submit({ event_type: "tool_call_start", args: "oom" });
    await open("records/incidents/calling");
    await shows(lines(), ["grep started: oom"]);
    await submit({ result: "nothing" });
    await shows(lines(), ["grep completed: oom"]);
  });

  it("shows the record's own writes, live, while Postgres is down", async () => {
    const DATABASE_URL = `postgres://nobody@127.0.0.1:${await freePort()}/none`;
    const without = await stack.replica(["records", "forensics"], { DATABASE_URL });
    await report("outage", "one");
    await open("records/incidents/outage", adminKey, without);
    await shows(page.getByRole("main"), /Only the record's own writes can be shown/);
    await report("outage", "two");
    await shows(lines(), ["one", "two"]);
    await page.keyboard.press("5");
    await shows(page.getByRole("status"), /Needs attention: .*postgres/);
    await without.stop();
  });

  it("lists findings by severity, each with its evidence, and then those that ended", async () => {
    const run = async (findings, rest?) => {
      const post = (verb, body?) =>
        stack.admin.call({ method: "POST", path: `/v1/audits/reliability/${verb}`, body });
      await post("start");
      await post("finish", { findings: documentOf(findings, rest) });
      await stack.rows("select 1");
    };
    const [cart, web] = [manual("cart", { severity: "minor" }), manual("web", { title: "<b>web" })];
    await run([cart, web]);
    await open("findings");
    await shows(page.locator("tbody tr"), /^critical <b>web .*\nminor cart has no budget/);
    await page.keyboard.press("j");
    await page.keyboard.press("Enter");
    const detail = page.getByRole("region", { name: "Finding", exact: true });
    await shows(
      detail,
      /Add one\. .* app=web No resources found .* prod \/ shop \/ Deployment\/web/,
    );
    await run([web], explaining(cart));
    await page.getByRole("button", { name: "Ended" }).click();
    await shows(page.locator("tbody tr"), /^minor cart has no budget .* resolved [^\n]*$/);
  });

  it("leads from an event to its logs", async () => {
    await report("linked", "one");
    await open("records/incidents/linked");
    await lines().click();
    const id = await page.locator(".row").getAttribute("data-id");
    const href = await page.getByRole("link", { name: "Logs" }).getAttribute("href");
    assert.equal(href, `https://logs.example.com/?event=${id}`);
  });

  it("lists what could not be projected", async () => {
    await stack.host.runtime.log.session.client.publish("cluster.east.events", "not an event");
    await stack.rows("select 1");
    await open("health");
    await shows(page.getByRole("table", { name: "Parked events" }), /CLUSTER:1\.0/);
  });

  it("draws only what is in view of 10,000 events, and holds its place as more come", async () => {
    await playLongIncident(stack.as, "incidents/long", 10_000);
    await open("records/incidents/long");
    await shows(page.locator(".count"), ["10,000 in all"]);
    await report("long", "the latest");
    await shows(lines().last(), ["the latest"]);
    await page.getByRole("slider").fill("4999");
    const plan = page.locator('[data-field="planned_action"] dd');
    await shows(plan, ["v50 drain up to shard 2450"]);
    await report("long", "later still");
    await shows(page.locator(".count"), ["5,000 of 10,002"]);
    await shows(page.locator(".row.selected"), /Refused actions_taken/);
    assert.ok((await page.locator("*").count()) < 1000);
    await page.getByLabel("Filter events").fill("shard 4321 ");
    await shows(lines(), ["shard 4321 is timing out", "the disk under shard 4321 is full"]);
  });
});
