import assert from "node:assert/strict";
import { playLongIncident } from "../../tools/bench/long-incident.ts";
import { freePort } from "../../tools/dev/folder.ts";
import { newPage, shows, signInWithKey, startBrowser } from "../support/browser.ts";
import { cleanup } from "../support/servers.ts";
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
    stack = await startStack(defer, { services: ["records", "projector", "forensics"] });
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
    it(`misses and repeats nothing for ${name} while the server restarts`, async () => {
      await report(name, "one");
      await open(`records/incidents/${name}`, stack.token(name));
      await report(name, "two");
      await shows(lines(), ["one", "two"]);
      await stack.host.stop();
      await shows(page.locator(".liveness"), ["Reconnecting…"]);
      await stack.restart();
      await report(name, "three");
      await shows(lines(), ["one", "two", "three"]);
      await shows(page.locator(".liveness"), ["Live"]);
    });
  }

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
