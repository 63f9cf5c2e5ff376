import assert from "node:assert/strict";
import { Launched } from "../../tools/dev/launch.ts";
import { newPage, shows, startBrowser } from "../support/browser.ts";
import { eventually } from "../support/eventually.ts";
import { cleanup, scratchFolder } from "../support/servers.ts";

describe("the console after the demo", () => {
  const defer = cleanup(after);
  const problems = [];
  let browser;
  let link;
  let page;

  const region = (name) => page.getByRole("region", { name, exact: true });
  const selected = () => page.getByRole("option", { selected: true }).and(page.locator(".row"));
  const plan = () => page.locator('[data-field="planned_action"] dd');
  const go = (name) => page.getByRole("navigation").getByRole("link", { name }).click();

  before(async () => {
    const folder = await scratchFolder(defer);
    const launched = new Launched(["dev", "--data", folder, "--port", "0", "--demo"]);
    defer(() => launched.stop());
    browser = await startBrowser(defer);
    link = await launched.until(() => /http\S+#link=\S+(?=\n)/.exec(launched.output)?.[0]);
  });
  beforeEach(async () => {
    page = await newPage(browser, problems, { viewport: { width: 1366, height: 1000 } });
    await page.goto(link);
    await page.locator(".row").first().waitFor();
  });
  afterEach(async () => {
    await page.context().close();
    assert.deepEqual(problems.splice(0), []);
  });

  it("opens signed in, keeps nothing of that in the address, and says why step 6 was refused", async () => {
    await shows(region("Refusals").locator("p"), [
      "1 write was refused. remediator tried to add “executed: restart payments-api pods” to " +
        "actions_taken. It relied on planned_action v1, but diagnoser had already replaced that " +
        "with v2, “fail over payments-db to replica 2”.",
    ]);
    const visited = await page.evaluate("navigation.entries().map(({ url }) => url)");
    assert.deepEqual(visited, [link.split("#")[0]]);
  });

  it("has a lane for each actor, and an arrow from the refused write to the old plan", async () => {
    const lanes = page.getByRole("group", { name: "Lanes" }).getByRole("button");
    const actors = [
      ...["communicator", "detector", "diagnoser", "fleetlog:gateway"],
      ...["k8s:deployment-controller", "k8s:kubelet", "remediator", "user:oncall"],
    ];
    await eventually(async () => assert.deepEqual((await lanes.allInnerTexts()).sort(), actors));
    const end = async (name) =>
      page.locator(`.row[data-id="${await page.locator(".arrow.stale").getAttribute(name)}"]`);
    await shows(await end("data-from"), /remediator Refused actions_taken executed: restart/);
    await shows(await end("data-to"), /diagnoser planned_action v1 restart payments-api pods/);
    await page.getByRole("button", { name: "user:oncall" }).click();
    await shows(page.locator(".row .line"), ["show incidents/inc-4471"]);
  });

  it("is walked by keyboard, and the address of any moment can be shared", async () => {
    await page.keyboard.press("n");
    await shows(
      region("Event"),
      /relied on planned_action v1 .* the payments-db primary is degraded/,
    );
    await shows(region("Event"), /What led to it .* Unhealthy Pod\/payments-db-0/);
    await page.keyboard.press("b");
    await shows(selected(), /planned_action v1/);
    await page.keyboard.press("j");
    await shows(selected(), /remediation v1 claimed/);
    const id = await selected().getAttribute("data-id");
    await eventually(() => assert.equal(new URL(page.url()).searchParams.get("event"), id));
    const shared = page.url();
    page = await page.context().newPage();
    await page.goto(shared);
    await shows(selected(), /remediation v1 claimed/);
    await shows(plan(), ["v1 restart payments-api pods"]);
    await page.keyboard.press("Escape");
    await shows(plan(), ["v2 fail over payments-db to replica 2"]);
  });

  it("shows the record at every stop of the slider", async () => {
    const slider = page.getByRole("slider", { name: "Moment" });
    const seen = new Set();
    const stops = Number(await slider.getAttribute("max"));
    for (let stop = 0; stop < stops; stop++) {
      await slider.press(stop === 0 ? "Home" : "ArrowRight");
      await shows(page.locator(".count"), [`${stop + 1} of ${stops}`]);
      seen.add(await plan().textContent());
    }
    assert.deepEqual(
      [...seen],
      ["not written yet", "v1restart payments-api pods", "v2fail over payments-db to replica 2"],
    );
  });

  it("follows the system's theme until it is told otherwise", async () => {
    const isDark = async () =>
      /^rgb\(\d\d?,/.test(await page.evaluate("getComputedStyle(document.body).backgroundColor"));
    assert.equal(await isDark(), false);
    await page.emulateMedia({ colorScheme: "dark" });
    assert.equal(await isDark(), true);
    await page.keyboard.press("t");
    await page.reload();
    await page.locator(".row").first().waitFor();
    assert.equal(await isDark(), false);
  });

  it("lists the incident, and goes back and forth", async () => {
    await page.keyboard.press("1");
    await shows(page.locator("tbody tr"), /^inc-4471 resolved payments-api .* 1 write/);
    await page.keyboard.press("j");
    await page.keyboard.press("Enter");
    await region("Refusals").waitFor();
    await page.goBack();
    await page.getByRole("button", { name: "Archived" }).click();
    await shows(page.getByRole("main"), /Nothing matches/);
  });

  it("shows the demo's conversation, and holds one of its own", async () => {
    await go("Tasks and chat");
    await page.getByLabel("Message").fill("incidents");
    await page.keyboard.press("Enter");
    await shows(region("Chat").locator(".message p"), ["incidents", "No incident is open."]);
    await page.getByRole("link", { name: "show incidents/inc-4471" }).click();
    await shows(
      region("Task"),
      /user:oncall .* show incidents\/inc-4471 .* planned_action@2: fail/,
    );
    await shows(region("Chat").locator(".message p"), ["incidents", "No incident is open."]);
    await page.getByRole("link", { name: "All its events" }).click();
    await page.getByRole("button", { name: "Run", exact: true }).click();
    await shows(page.getByRole("table"), /fleetlog.task.ended.v1/);
  });

  it("describes the views, runs an example, and passes on what Postgres objects to", async () => {
    await go("SQL");
    await page.locator("summary", { hasText: "record_history" }).click();
    await shows(page.locator("details[open]"), /Every write to a record.* based_on text\[]/);
    await page.getByRole("button", { name: /stale information/ }).click();
    await shows(page.getByRole("table"), /apikey:remediator/);
    await page.getByLabel("Query").fill("select nothing from records");
    await page.keyboard.press("Control+Enter");
    await shows(page.getByRole("alert"), /column "nothing" does not exist/);
  });

  it("reports on health", async () => {
    await go("Health");
    await shows(region("Lag of the read models"), /RECORDS/);
    await shows(region("Clusters"), /No process watches one/);
    await shows(region("Servers and settings"), /postgres/);
    await shows(page.getByRole("main"), /no event has failed to be projected/);
  });

  it("says so where there is nothing", async () => {
    for (const [path, words] of [
      ["findings", /No audit has finished yet/],
      ["records/incidents/inc-0", /There is nothing here/],
      ["records/incidents/inc-4471?event=none", /There is nothing here.*none/],
      ["records/none", /No records that you may read/],
      ["tasks/none", /There is no such task/],
      ["none", /There is no such page/],
    ]) {
      await page.goto(new URL(`/console/${path}`, link).href);
      await shows(page.getByRole("main"), words);
    }
  });
});
