import assert from "node:assert/strict";
import { collect } from "../../../tools/cli/output.ts";
import { eventually, times } from "../../support/eventually.ts";
import { cleanup } from "../../support/servers.ts";
import { append, claim, plan, set } from "../../support/specification.ts";
import { openClass, request, sharedContext, startStack } from "../../support/stack.ts";

describe("the record API", () => {
  const defer = cleanup(after);
  let stack;

  before(async () => {
    stack = await startStack(defer);
    await stack.addIncidents();
    await stack.addKeys("writer", "clerk", "stranger");
  });

  it("answers a write, a read and a refusal in their documented shapes", async () => {
    assert.deepEqual(await stack.write("diagnoser", "incidents/shapes", plan("restart")), {
      status: 200,
      body: { record: "incidents/shapes", field: "planned_action", version: 1 },
    });
    const writes = [append("symptoms", { code: 503 }), set("status", "open")];
    assert.deepEqual((await stack.write("detector", "incidents/shapes", { writes })).body, {
      record: "incidents/shapes",
      writes: ["symptoms", "status"].map((field) => ({
        record: "incidents/shapes",
        field,
        version: 1,
      })),
    });
    const { fields } = await stack.as("operator").get("incidents/shapes");
    const written = {
      version: 1,
      author: "apikey:detector",
      evidence: null,
      time: fields.status.time,
    };
    assert.deepEqual(fields.status, { ...written, value: "open" });
    assert.deepEqual(fields.symptoms, {
      ...written,
      entries: [{ ...written, value: { code: 503 } }],
    });
    assert.deepEqual(fields.hypotheses, {
      version: 0,
      author: null,
      evidence: null,
      time: null,
      entries: [],
    });
  });

  it("gives each kind of refusal its status", async () => {
    await stack.write("detector", "incidents/statuses", set("status", "open"));
    const outcome = async (name, body, record = "incidents/statuses") => {
      const { status, body: answer } = await stack.write(name, record, body);
      return `${status} ${answer.error}`;
    };
    assert.equal(await outcome("nobody", set("status", "open")), "401 UNAUTHENTICATED");
    assert.equal(await outcome("admin", set("status", "open")), "403 FORBIDDEN");
    assert.equal(await outcome("detector", set("status", "open")), "409 VERSION_CONFLICT");
    assert.equal(await outcome("detector", set("status", "shut")), "422 INVALID_VALUE");
    assert.equal(await outcome("detector", set("status", "open"), "nothing/x"), "404 NOT_FOUND");
    assert.equal(
      await outcome("detector", append("symptoms", "x".repeat(300_000))),
      "413 TOO_LARGE",
    );
    assert.equal(
      (await stack.call("stranger", "GET", "/v1/records/incidents/statuses")).status,
      403,
    );
    assert.equal((await stack.call("operator", "GET", "/v1/records/incidents/none")).status, 404);
  });

  for (const [what, body, message] of [
    ["broken JSON", '{"op":', /not JSON/],
    ["no body", "", /expected object/],
    ["bytes that are not UTF-8", Buffer.from([0x22, 0xff, 0x22]), /not UTF-8/],
    ["a misspelt key", { ...append("symptoms", "x"), basedOn: ["status@1"] }, /basedOn/],
    [
      "a malformed premise",
      append("symptoms", "x", { based_on: ["status"] }),
      /based_on\[0\]: expected FIELD@VERSION/,
    ],
    ["no entry", { op: "append", field: "symptoms" }, /entry/],
    ["a renewal without its token", { op: "renew", field: "remediation" }, /expected_version/],
    ["no writes", { writes: [] }, /writes/],
    [
      "a number that would be rounded",
      '{"op":"append","field":"symptoms","entry":12345678901234567890}',
      /rounded/,
    ],
    [
      "deep nesting",
      `{"op":"append","field":"symptoms","entry":${"[".repeat(90_000)}${"]".repeat(90_000)}}`,
      /nested/,
    ],
  ]) {
    it(`names the cause of ${what}`, async () => {
      const { status, body: answer } = await stack.write("detector", "incidents/bad", body);
      assert.deepEqual([status, answer.error], [400, "INVALID_REQUEST"]);
      assert.match(answer.message, message);
    });
  }

  it("stores values as written", async () => {
    const entry =
      '{"__proto__":{"a":1},"constructor":"\\u0000\\ud800","token":"ghp_000000000000000000000000000000000000"}';
    await stack.write(
      "detector",
      "incidents/a.b:c",
      `\ufeff{"op":"append","field":"symptoms","entry":${entry}}`,
    );
    const { fields } = await stack.as("operator").get("incidents/a.b:c");
    assert.equal(JSON.stringify(fields.symptoms.entries[0].value), entry);
  });

  it("makes one write of a request repeated at once, and after a restart", async () => {
    const send = () =>
      stack.write("detector", "incidents/once", append("symptoms", "x"), {
        "idempotency-key": "k1",
      });
    const answers = await Promise.all(times(10, send));
    await stack.restart();
    answers.push(await send());
    assert.deepEqual(new Set(answers.map(({ body }) => body.version)), new Set([1]));
  });

  it("pages and filters lists, and misses nothing while records are added", async () => {
    const fields = {
      limit: { type: "integer" },
      colour: { type: "string" },
      job: { type: "task" },
    };
    await stack.admin.applyClass(openClass("paged.v1", fields));
    const writer = stack.as("writer");
    const name = (index) => `paged.v1/r${String(index).padStart(2, "0")}`;
    await Promise.all(
      times(25, (index) =>
        writer.writeAll(name(index), [
          set("limit", index % 5),
          set("colour", index % 2 ? "red" : "blue"),
        ]),
      ),
    );
    await writer.write(name(3), claim("job"));
    const seen = [];
    for (let after; after !== null;) {
      const page = await writer.listPage("paged.v1", { limit: 7, after });
      seen.push(...page.records.map(({ record }) => record));
      await writer.write(`paged.v1/a${seen.length}`, set("colour", "green"));
      after = page.next;
    }
    assert.deepEqual(seen, times(25, name));
    const matching = async (filters) =>
      (await collect(writer.list("paged.v1", filters))).map(({ record }) => record);
    assert.deepEqual(
      await matching({ colour: "red", limit: ["0", "1"] }),
      [1, 5, 11, 15, 21].map(name),
    );
    assert.deepEqual(await matching({ job: "claimed" }), [name(3)]);
    assert.equal(
      (await stack.call("writer", "GET", "/v1/records/paged.v1?color=red")).body.error,
      "UNKNOWN_FIELD",
    );
  });

  it("pages history, with the refusals from before the record started", async () => {
    await stack.write("communicator", "incidents/long", set("status", "open"));
    await Promise.all(
      times(30, (index) => stack.write("detector", "incidents/long", append("symptoms", index))),
    );
    const entries = [];
    for (let after = "0"; after !== null;) {
      const { body } = await stack.call(
        "operator",
        "GET",
        `/v1/records/incidents/long/history?limit=7&after=${after}`,
      );
      entries.push(...body.history);
      after = body.next;
    }
    assert.deepEqual(
      entries.map(({ outcome, version }) => [outcome, version]),
      [["FORBIDDEN", null], ...times(30, (index) => ["accepted", index + 1])],
    );
    assert.equal(entries[0].value, "open");
  });

  it("gives no way to learn of a field that the role may not read", async () => {
    const fields = { open: { type: "append" }, zz: { type: "string" }, box: { type: "string" } };
    const context = openClass("guarded", fields);
    context.spec.roles.clerk = {
      identities: ["apikey:clerk"],
      read: ["open"],
      write: ["open", "box"],
    };
    await stack.admin.applyClass(context);
    await stack
      .as("writer")
      .writeAll("guarded/x", [
        set("zz", "zzvalue"),
        set("box", "zzbox"),
        append("open", "a", { based_on: ["zz@1"], evidence: "see zz@1" }),
      ]);
    await stack.write("writer", "guarded/x", append("open", "b", { based_on: ["zz@0"] }));
    const read = (path) => stack.call("clerk", "GET", path);
    const paths = [
      "/v1/records/guarded",
      "/v1/records/guarded/x",
      "/v1/records/guarded/x/history",
      "/v1/classes",
    ];
    const watched = await collect(
      stack.as("clerk").watch("guarded", { after: "0", refusals: true }),
      2,
    );
    assert.doesNotMatch(JSON.stringify([await Promise.all(paths.map(read)), watched]), /zz/);
    // Asking about it gets the answer that a field that does not exist gets.
    for (const ask of [
      (field) => read(`/v1/records/guarded?${field}=zzvalue`),
      (field) =>
        stack.write("clerk", "guarded/x", append("open", "c", { based_on: [`${field}@1`] })),
    ]) {
      const [hidden, missing] = [await ask("zz"), await ask("yy")];
      assert.equal(hidden.status, 403);
      assert.equal(JSON.stringify(hidden).replaceAll("zz", "yy"), JSON.stringify(missing));
    }
    const { body } = await stack.write("clerk", "guarded/x", set("box", "mine"));
    assert.deepEqual(
      [body.error, body.current_version, body.current_author],
      ["VERSION_CONFLICT", null, null],
    );
  });

  it("refuses a bad class, and a change that live records contradict", async () => {
    const apply = (body, name = "admin") => stack.call(name, "POST", "/v1/classes", body);
    const typo = sharedContext("typo", {
      fields: { a: { type: "append" } },
      roles: { r: { identities: [], write: ["b"] } },
    });
    assert.deepEqual(await apply(typo), {
      status: 400,
      body: { error: "INVALID_CLASS", message: "spec.roles.r.write: there is no field b" },
    });
    await apply(openClass("firm", { a: { type: "string" } }));
    await stack.write("writer", "firm/x", set("a", "text"));
    const { status, body } = await apply(openClass("firm", { a: { type: "number" } }));
    assert.deepEqual([status, body.error], [409, "INCOMPATIBLE_CLASS"]);
    assert.equal((await apply(openClass("mine", { a: { type: "string" } }), "writer")).status, 403);
  });

  it("lapses a lease and archives a record with nobody asking, for good", async () => {
    const fields = { job: { type: "task", lease: "200ms" }, notes: { type: "append" } };
    await stack.admin.applyClass(
      openClass("brief", fields, { ttl: { after: "1s", onExpire: "archive" } }),
    );
    await stack.as("writer").writeAll("brief/x", [append("notes", "kept"), claim("job")]);
    const seen = await collect(stack.as("writer").watch("brief/x", { after: "0" }), 4);
    assert.deepEqual(
      seen.map(({ op }) => op),
      ["append", "claim", "lapse", "archive"],
    );
    await eventually(async () => {
      const { manager } = stack.host.runtime.log.session;
      const last = await manager.streams.getMessage("RECORDS", { last_by_subj: "kslate.brief" });
      assert.equal(last.json()[0].type, "fleetlog.records.evicted.v1");
    });
    await stack.restart();
    assert.deepEqual(await collect(stack.as("writer").history("brief/x")), seen);
    assert.deepEqual(await collect(stack.as("writer").list("brief")), []);
    assert.equal((await stack.call("writer", "GET", "/v1/records/brief/x")).status, 410);
    const { status, body } = await stack.write("writer", "brief/x", append("notes", "again"));
    assert.deepEqual([status, body.error], [409, "RECORD_ARCHIVED"]);
    assert.equal((await stack.write("writer", "brief/y", append("notes", "new"))).status, 200);
  });

  describe("on three replicas", () => {
    let urls;
    const post = (url, name, record, body) =>
      request(url, stack.token(name), "POST", `/v1/records/${record}/writes`, body);

    before(async () => {
      urls = [stack.url, (await stack.replica()).url, (await stack.replica()).url];
    });

    it("has exactly one winner for each version of a field", async () => {
      const winners = [];
      for (let version = 0; version < 60; version++) {
        const racers = [...urls, ...urls].map((url, index) =>
          post(url, "diagnoser", "incidents/race", plan(`${version} by ${index}`, version)),
        );
        const statuses = (await Promise.all(racers)).map(({ status }) => status);
        assert.deepEqual(statuses.toSorted(), [200, 409, 409, 409, 409, 409]);
        winners.push(`${version} by ${statuses.indexOf(200)}`);
      }
      const history = await collect(stack.as("operator").history("incidents/race"));
      assert.deepEqual(
        history.filter(({ outcome }) => outcome === "accepted").map(({ value }) => value),
        winners,
      );
    });

    it("gives a claim to one of them", async () => {
      const answers = await Promise.all(
        times(9, (index) =>
          post(urls[index % 3], "remediator", "incidents/contested", claim("remediation")),
        ),
      );
      assert.equal(answers.filter(({ status }) => status === 200).length, 1);
    });

    it("shows on one what another has just acknowledged", async () => {
      for (let index = 0; index < 60; index++) {
        const { body } = await post(
          urls[index % 3],
          "detector",
          "incidents/fresh",
          append("symptoms", index),
        );
        const { fields } = await stack.as("operator", urls[(index + 1) % 3]).get("incidents/fresh");
        assert.equal(fields.symptoms.version, body.version);
      }
    });
  });
});
