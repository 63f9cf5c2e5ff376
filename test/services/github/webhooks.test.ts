import assert from "node:assert/strict";
import { createRequire } from "node:module";
import * as fc from "fast-check";
import pLimit from "p-limit";
import { maxWebhookBytes } from "../../../schemas/github.ts";
import { collect } from "../../../tools/cli/output.ts";
import { times } from "../../support/eventually.ts";
import { cleanup } from "../../support/servers.ts";
import { allServices, deliver, request, startStack } from "../../support/stack.ts";

const kinds = createRequire(import.meta.url)("@octokit/webhooks-examples");

describe("GitHub webhooks", () => {
  const defer = cleanup(after);
  let stack;
  const stored = (id) =>
    stack.rows("select event, payload from github_deliveries where delivery_id = $1", [id]);

  before(async () => {
    stack = await startStack(defer, { services: allServices });
  });

  for (const form of [false, true]) {
    it(`gives every example payload back from SQL, sent as ${form ? "a form" : "JSON"}`, async () => {
      const sent = kinds.flatMap(({ name, examples }) =>
        examples.map((payload, index) => ({
          delivery_id: `${form}-${name}-${index}`,
          event: name,
          payload,
        })),
      );
      const answers = await pLimit(16).map(sent, ({ delivery_id: id, event, payload }) =>
        deliver(stack.url, event, payload, { id, form }),
      );
      assert.deepEqual(new Set(answers.map(({ status }) => status)), new Set([200]));
      const rows = await stack.rows(
        "select delivery_id, event, payload from github_deliveries where delivery_id like $1",
        [`${form}-%`],
      );
      const byId = (all) => Object.fromEntries(all.map((row) => [row.delivery_id, row]));
      assert.ok(sent.length > 300);
      assert.deepEqual(byId(rows), byId(sent));
    });
  }

  it("names the subject and the columns after the payload, also for an unknown kind", async () => {
    const payload = {
      action: "x",
      repository: { name: "my.repo", owner: { login: "acme" } },
      sender: { login: "ci[bot]" },
    };
    await deliver(stack.url, "new.kind>", payload, { id: "named" });
    const query =
      "select subject, actor, action, repository from github_deliveries join events on id = delivery_id where id = 'named'";
    assert.deepEqual(await stack.rows(query), [
      {
        subject: "github.acme.my%2Erepo.new%2Ekind%3E",
        actor: "github:ci[bot]",
        action: "x",
        repository: "acme/my.repo",
      },
    ]);
  });

  it("stores nothing that is not signed with the secret, or is not a webhook", async () => {
    const outcome = async (answer) => (await answer).body.error;
    const unsigned = { "x-github-event": "ping", "x-github-delivery": "refused" };
    assert.equal(
      await outcome(deliver(stack.url, "ping", {}, { id: "refused", secret: "wrong" })),
      "INVALID_SIGNATURE",
    );
    assert.equal(
      await outcome(
        request(stack.url, stack.token("admin"), "POST", "/webhooks/github", {}, unsigned),
      ),
      "INVALID_SIGNATURE",
    );
    assert.equal(
      await outcome(deliver(stack.url, "ping", "{broken", { id: "refused" })),
      "INVALID_REQUEST",
    );
    assert.equal(await outcome(deliver(stack.url, "", {}, { id: "refused" })), "INVALID_REQUEST");
    assert.equal(
      await outcome(
        deliver(stack.url, "ping", "[".repeat(50_000) + "]".repeat(50_000), { id: "refused" }),
      ),
      "INVALID_REQUEST",
    );
    assert.deepEqual(await stored("refused"), []);
  });

  it("takes none until a secret is set", async () => {
    const { url } = await stack.replica(["github"], { GITHUB_WEBHOOK_SECRET: "" });
    assert.equal((await deliver(url, "ping", {}, { secret: "" })).body.error, "NOT_CONFIGURED");
  });

  it("takes GitHub's largest payload, and refuses a larger one", async () => {
    const body = "a long body ".repeat(maxWebhookBytes / 12).slice(0, maxWebhookBytes - 11);
    assert.equal((await deliver(stack.url, "push", { body }, { id: "largest" })).status, 200);
    assert.ok((await stored("largest"))[0].payload.body === body);
    const replayed = await collect(stack.admin.replay({ subject: "github._._.push" }));
    assert.ok(replayed.at(-1).data.payload.body === body);
    assert.equal((await deliver(stack.url, "push", { body: `${body}!` })).status, 413);
  });

  it("shows a redelivery once, whenever and wherever it arrives", async () => {
    const send = (url) => deliver(url, "again", { zen: "x" }, { id: "twice" });
    const other = await stack.replica(["github"]);
    await Promise.all(times(6, (index) => send(index % 2 ? other.url : stack.url)));
    await stored("twice");
    await stack.restart();
    assert.equal((await send(stack.url)).status, 200);
    assert.deepEqual(await stored("twice"), [{ event: "again", payload: { zen: "x" } }]);
    assert.equal((await collect(stack.admin.replay({ subject: "github.*.*.again" }))).length, 1);
    assert.deepEqual(await stack.rows("select * from parked_events"), []);
  });

  it("keeps credentials out of the log", async () => {
    const token = `ghp_${"a1".repeat(18)}`;
    const payload = {
      comment: { body: `try\n${token} please` },
      repository: { temp_clone_token: "AABBCC" },
    };
    await deliver(stack.url, "leak", JSON.stringify(payload).replace("ghp", "\\u0067hp"), {
      id: "leak",
    });
    const [event] = await collect(stack.admin.replay({ subject: "github.*.*.leak" }));
    assert.deepEqual(event.data.payload, {
      comment: { body: "try\n[REDACTED_SECRET] please" },
      repository: { temp_clone_token: "[REDACTED_SECRET]" },
    });
  });

  it("projects any valid JSON, whatever its strings hold", async () => {
    const awkward = fc.constantFrom(
      "\0",
      "\ud800",
      "\udfff",
      "\\",
      "\\u0000",
      "\\N",
      "\\.",
      "\t",
      "\n",
      "\r",
      "'",
      '"',
      "😀",
      "é",
      "a",
    );
    const text = fc.string({ unit: awkward });
    const payloads = await fc.sample(
      fc.oneof(
        fc.jsonValue({ stringUnit: awkward }),
        fc.record({ action: text, sender: fc.record({ login: text }) }),
      ),
      200,
    );
    await pLimit(16).map(payloads, (payload, index) =>
      deliver(stack.url, "any", JSON.stringify(payload), { id: `any-${index}` }),
    );
    const clean = (value) => {
      if (typeof value === "string") return value.toWellFormed().replaceAll("\0", "\ufffd");
      if (typeof value !== "object" || value === null) return value === 0 ? 0 : value;
      return Array.isArray(value)
        ? value.map(clean)
        : Object.fromEntries(Object.entries(value).map((entry) => entry.map(clean)));
    };
    const rows = await stack.rows(
      "select payload from github_deliveries where event = 'any' order by substr(delivery_id, 5)::int",
    );
    assert.deepEqual(
      rows.map(({ payload }) => payload),
      payloads.map(clean),
    );
  });
});
