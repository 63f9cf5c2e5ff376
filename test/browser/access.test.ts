import assert from "node:assert/strict";
import { freePort } from "../../tools/dev/folder.ts";
import { newPage, shows, signInWithKey, startBrowser } from "../support/browser.ts";
import { eventually } from "../support/eventually.ts";
import { OidcProvider } from "../support/oidc.ts";
import { cleanup } from "../support/servers.ts";
import { append } from "../support/specification.ts";
import { adminKey, request, sharedContext, startStack } from "../support/stack.ts";

describe("who sees what in the console", () => {
  const defer = cleanup(after);
  const problems = [];
  let browser;
  let provider;
  let stack;
  let page;

  const main = () => page.getByRole("main");
  const at = (path) => `${stack.url}/console/${path}`;

  before(async () => {
    [browser, provider] = [await startBrowser(defer), await OidcProvider.start(defer)];
    const port = String(await freePort());
    const env = {
      ...provider.register(`http://127.0.0.1:${port}`),
      FLEETLOG_PORT: port,
      FLEETLOG_OIDC_USERS: "*@example.com",
    };
    const services = ["records", "projector", "forensics", "gateway"];
    stack = await startStack(defer, { services, env });
    await stack.addIncidents();
    await stack.write("detector", "incidents/a", append("symptoms", "it is down"));
  });
  beforeEach(async () => {
    page = await newPage(browser, problems);
  });
  afterEach(async () => {
    await page.context().close();
    assert.deepEqual(problems.splice(0), []);
  });

  it("takes a person through the provider to the link that they followed, and out again", async () => {
    const signIn = async (email) => {
      provider.person = { email, email_verified: true };
      await page.getByRole("button", { name: /^Sign in with 127/ }).click();
    };
    await page.goto(at("records/incidents/a?q=down"));
    await signIn("visitor@example.org");
    await shows(page.getByRole("alert"), /visitor@example.org is not among/);
    await signIn("oncall@example.com");
    await shows(page.locator(".row .line"), ["it is down"]);
    await shows(page.locator(".who"), ["user:oncall@example.com"]);
    assert.equal(page.url(), at("records/incidents/a?q=down"));
    const token = await page.evaluate("localStorage['fleetlog.token']");
    await page.getByRole("button", { name: "Sign out" }).click();
    await page.getByRole("heading", { name: "Sign in" }).waitFor();
    assert.equal((await request(stack.url, token, "GET", "/v1/whoami")).status, 401);
  });

  it("refuses a wrong key or an old link, and leaves when a key is revoked", async () => {
    await page.goto(at("#link=old"));
    await shows(page.getByRole("alert"), ["the link has expired"]);
    await page.getByLabel("Or with a key").fill("flk_wrong");
    await page.keyboard.press("Enter");
    await shows(page.getByRole("alert"), /not known/);
    const { token } = await stack.admin.createKey("responder-1");
    await signInWithKey(page, at("records/incidents/a"), token);
    await shows(page.locator(".row .line"), ["it is down"]);
    assert.equal(await page.evaluate("localStorage.length"), 0);
    await stack.admin.revokeKeys("responder-1");
    await stack.write("detector", "incidents/a", append("symptoms", "later"));
    await shows(page.getByRole("alert"), /Your session has ended/);
    assert.equal(await page.evaluate("sessionStorage.length"), 0);
  });

  it("shows a role only its fields, live, and names the grant that the rest needs", async () => {
    await stack.addKeys("viewer");
    const fields = { notes: { type: "append" }, hidden: { type: "append" } };
    const roles = {
      writer: { identities: ["apikey:detector"], read: ["*"], write: ["*"] },
      viewer: { identities: ["apikey:viewer"], read: ["notes"] },
    };
    await stack.admin.applyClass(sharedContext("vault", { fields, roles }));
    const write = (body) => stack.write("detector", "vault/a", body);
    await write(append("hidden", "classified"));
    await write({ ...append("notes", "first"), based_on: ["hidden@1"] });
    await signInWithKey(page, at("records/vault/a"), stack.token("viewer"));
    await shows(page.locator(".row .line"), ["first"]);
    await write(append("hidden", "classified too"));
    await write({ ...append("notes", "second"), based_on: ["hidden@1"] });
    await shows(page.locator(".row .line"), ["first", "second"]);
    await page.keyboard.press("n");
    await shows(page.getByRole("region", { name: "Event", exact: true }), /relied on had changed/);
    assert.doesNotMatch(await main().innerText(), /hidden|classified/);
    for (const [path, words] of [
      ["", /vault .* first/],
      ["records/incidents/a", /You may not see this/],
      ["records/vault/none", /There is nothing here/],
      ["tasks", /tasks needs the forensics grant/],
      ["findings", /needs the forensics grant/],
      ["sql", /SQL needs the forensics grant/],
      ["health", /needs the operate grant/],
    ]) {
      await page.goto(at(path));
      await shows(main(), words);
    }
  });

  it("shows users' text as text, wherever it comes", async () => {
    const text = `<img src=x onerror=alert(1)><b id="bold">'); --`;
    await stack.write("detector", "incidents/b", append("symptoms", text));
    await stack.write("detector", "incidents/b", {
      ...append("symptoms", text),
      based_on: ["symptoms@0"],
      evidence: text,
    });
    const isShown = async (within = main()) => {
      await eventually(async () => assert.ok((await within.innerText()).includes(text)));
      assert.equal(await page.locator("main img, #bold").count(), 0);
    };
    await signInWithKey(page, at(`?${new URLSearchParams({ q: text })}`), adminKey);
    await isShown();
    await page.getByRole("link", { name: "b", exact: true }).click();
    await page.getByRole("button", { name: "Show it" }).click();
    await isShown(page.getByRole("region", { name: "Event", exact: true }));
    await page.goto(at(`tasks?${new URLSearchParams({ q: text })}`));
    await page.getByLabel("Message").fill(text);
    await page.keyboard.press("Enter");
    await isShown(page.getByRole("table"));
    await page.keyboard.press("Escape");
    await page.keyboard.press("4");
    await page.getByLabel("Query").fill("select value from record_history");
    await page.keyboard.press("Control+Enter");
    await isShown(page.getByRole("table"));
  });
});
