import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { packagePath } from "../../../services/runtime/package.ts";
import { Appender } from "../../../streams/index.ts";
import { playDemo } from "../../../tools/dev/demo.ts";
import { devKeyNames } from "../../../tools/dev/dev-file.ts";
import { eventually, times } from "../../support/eventually.ts";
import { cleanup, query } from "../../support/servers.ts";
import { append } from "../../support/specification.ts";
import { deliver, startStack } from "../../support/stack.ts";

describe("forensics", () => {
  const defer = cleanup(after);
  let stack;

  before(async () => {
    stack = await startStack(defer, { services: ["records", "github", "projector", "forensics"] });
    await stack.addIncidents();
    const keys = Object.fromEntries(devKeyNames.map((name) => [name, stack.token(name)]));
    const dev = { url: stack.url, natsUrl: stack.nats.url, keys };
    const gateway = await stack.replica(["gateway"]);
    await playDemo(dev, () => {}, AbortSignal.timeout(50_000));
    // From here on only the tests write to the log.
    await gateway.stop();
  });

  describe("SQL", () => {
    it("shows the refused write with its content and what moved", async () => {
      const columns =
        "record, field, op, version, author, value, based_on, evidence, outcome, moved";
      assert.deepEqual(
        await stack.rows(`select ${columns} from record_history where outcome <> 'accepted'`),
        [
          {
            record: "incidents/inc-4471",
            field: "actions_taken",
            op: "append",
            version: null,
            author: "apikey:remediator",
            value: "executed: restart payments-api pods",
            based_on: ["planned_action@1"],
            evidence: null,
            outcome: "STALE_PREMISE",
            moved: [
              {
                field: "planned_action",
                your_version: 1,
                current_version: 2,
                current_author: "apikey:diagnoser",
                current_evidence: "hypotheses@2",
              },
            ],
          },
        ],
      );
    });

    it("agrees with the record API", async () => {
      const { fields } = await stack.admin.get("incidents/inc-4471");
      const rows = await stack.rows(
        "select field, version, author, value from record_fields where field <> 'checkpoint' order by 1",
      );
      const written = Object.entries(fields)
        .filter(([, { version }]) => version > 0)
        .sort();
      assert.deepEqual(
        rows,
        written.map(([field, { version, author, value, entries }]) => ({
          field,
          version,
          author,
          value: entries?.at(-1).value ?? value,
        })),
      );
      assert.deepEqual(
        await stack.rows("select class, id, status, archived, updated_at from records"),
        [
          {
            class: "incidents",
            id: "inc-4471",
            status: "resolved",
            archived: false,
            updated_at: fields.status.time,
          },
        ],
      );
      assert.deepEqual(await stack.rows("select class, revision from record_classes"), [
        { class: "incidents", revision: 1 },
      ]);
    });

    it("sees a write that was acknowledged just before, with its correlation", async () => {
      for (let index = 0; index < 5; index++) {
        await stack
          .as("detector")
          .write("incidents/fresh", append("symptoms", index), { correlationId: `c${index}` });
        assert.deepEqual(
          await stack.rows("select value from record_history where correlation_id = $1", [
            `c${index}`,
          ]),
          [{ value: index }],
        );
      }
    });

    it("loses neither digits nor columns", async () => {
      const text =
        "select 1::int8 a, 9007199254740993 a, 1.50 b, 0.1234567890123456789 c, 'NaN'::float8 d, date '2027-01-02' e, interval '90 s' f, array[1::int8] g";
      assert.deepEqual(await stack.rows(text), [
        {
          a: 1,
          a_2: "9007199254740993",
          b: 1.5,
          c: "0.1234567890123456789",
          d: "NaN",
          e: "2027-01-02",
          f: "00:01:30",
          g: [1],
        },
      ]);
    });

    it("describes every view", async () => {
      const text =
        "select relname from pg_class where relnamespace = 'public'::regnamespace and obj_description(oid) is null";
      assert.deepEqual(await stack.rows(text), []);
    });

    it("has the views and columns that the manual lists", async () => {
      const page = readFileSync(packagePath("docs", "sql.md"), "utf8");
      const listed = Array.from(
        page.matchAll(/^\| `(\w+)` \|.*\|(.*)\|$/gm),
        ([, view, columns]) => [view, columns.match(/\w+/g)],
      );
      const actual =
        await stack.rows(`select table_name, json_agg(column_name order by ordinal_position)
        from information_schema.columns where table_schema = 'public' group by 1`);
      assert.deepEqual(Object.fromEntries(listed), Object.fromEntries(actual.map(Object.values)));
    });

    for (const [text, message] of [
      ["delete from events", /read-only|permission denied/],
      [
        "with gone as (delete from events returning 1) select * from gone",
        /read-only|permission denied/,
      ],
      ["create temp table t (a int)", /read-only/],
      ["select * from fleetlog.event_rows", /permission denied/],
      ["select * from fleetlog_private.settings", /permission denied/],
      ["select pg_read_file('PG_VERSION')", /permission denied/],
      ["commit; drop view events", /multiple commands/],
      ["set transaction read write", /must be set before any query/],
      ["select set_config('role', current_database(), false)", /permission denied/],
      ["copy (select 1) to stdout", /COPY is not supported/],
      ["selec 1", /syntax error.*character 1/],
    ]) {
      it(`refuses ${text}`, () =>
        assert.rejects(stack.admin.sql(text), { code: "INVALID_QUERY", message }));
    }

    it("ends a statement at its deadline, even one that resists", async () => {
      const text =
        "do $$ begin loop begin perform pg_sleep(60); exception when query_canceled then null; end; end loop; end $$";
      await assert.rejects(stack.admin.sql(text, { timeout_seconds: 0.3 }), {
        code: "QUERY_TIMEOUT",
      });
      await eventually(async () =>
        assert.deepEqual(
          await stack.rows("select pid from pg_stat_activity where query like 'do %'"),
          [],
        ),
      );
    });

    it("caps rows and bytes", async () => {
      const { rows, truncated } = await stack.admin.sql("select generate_series(1, 1e12::int8)");
      assert.deepEqual([rows.length, truncated], [10_000, true]);
      assert.equal(
        (await stack.admin.sql("select generate_series(1, 3)", { limit: 3 })).truncated,
        false,
      );
      await assert.rejects(
        stack.admin.sql("select repeat('x', 1000000), generate_series(1, 9000)"),
        { code: "TOO_LARGE" },
      );
    });

    it("leaves nothing behind for the next query", async () => {
      await stack.admin.sql(
        "select set_config('search_path', 'nowhere', false), pg_advisory_lock(1)",
      );
      await eventually(async () =>
        assert.deepEqual(
          await stack.rows("select objid from pg_locks, records where locktype = 'advisory'"),
          [],
        ),
      );
    });

    it("refuses more queries than it may queue", async () => {
      const outcomes = await Promise.allSettled(
        times(100, () => stack.admin.sql("select pg_sleep(0.2)")),
      );
      assert.deepEqual(
        new Set(outcomes.map(({ reason }) => reason?.code)),
        new Set([undefined, "OVERLOADED"]),
      );
    });

    it("gives psql a login that can read the views and change nothing", async () => {
      const { url } = await stack.admin.sqlLogin();
      assert.deepEqual(await query(url, "select status from records where id = 'inc-4471'"), [
        { status: "resolved" },
      ]);
      for (const text of [
        "delete from events",
        "create table t (a int)",
        "create temp table t (a int)",
      ]) {
        await assert.rejects(query(url, `begin read write; ${text}`), /permission denied/);
      }
    });
  });

  describe("replay", () => {
    const replay = (options) => Array.fromAsync(stack.admin.replay(options));

    it("merges the streams by time, and has the events that SQL has", async () => {
      await deliver(stack.url, "ping", {});
      await stack.write("detector", "incidents/later", append("symptoms", "x"));
      const events = await replay();
      assert.deepEqual(
        events.map(({ time }) => time),
        events.map(({ time }) => time).sort(),
      );
      assert.deepEqual(
        events.map(({ id }) => id).sort(),
        (await stack.rows("select id from events order by id")).map(({ id }) => id),
      );
    });

    it("chooses by stream, subject, record, time and number", async () => {
      const all = await replay();
      const { time } = all[12];
      for (const [options, wanted] of [
        [{ stream: "decisions" }, (event) => event.stream === "DECISIONS"],
        [{ subject: "*.incidents" }, (event) => event.subject === "kslate.incidents"],
        [{ subject: "nothing.>" }, () => false],
        [{ record: "incidents/inc-4471" }, (event) => event.record === "incidents/inc-4471"],
        [{ since: time }, (event) => event.time >= time],
        [{ until: time, since: "1h" }, (event) => event.time <= time],
        [{ since: "2999-01-01" }, () => false],
        [{ limit: 3 }, (_, index) => index < 3],
      ]) {
        assert.deepEqual(await replay(options), all.filter(wanted), JSON.stringify(options));
      }
    });

    it("does not guess the zone of a time", () =>
      assert.rejects(replay({ since: "2027-01-02T10:00:00" }), {
        code: "INVALID_REQUEST",
        message: /zone/,
      }));

    // Last, because it leaves more in the log than a connection can hold.
    it("is cut off, as an export is, once its key is revoked", async () => {
      const appender = new Appender(stack.host.runtime.log, "AUDIT");
      const ballast = { source: "test", type: "ballast", actor: "test", data: "x".repeat(400_000) };
      for (let id = 0; id < 40; id++)
        await appender.append("audit.test", { ...ballast, id: `${id}` });
      const { token } = await stack.admin.createKey("leaver", ["forensics"]);
      const headers = { authorization: `Bearer ${token}` };
      const answers = await Promise.all(
        ["replay", "export"].map((path) => fetch(`${stack.url}/v1/${path}`, { headers })),
      );
      await stack.admin.revokeKeys("leaver");
      for (const answer of answers) await assert.rejects(answer.bytes(), /terminated/, answer.url);
    });
  });
});
