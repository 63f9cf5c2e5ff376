import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import * as fc from "fast-check";
import { parse } from "yaml";
import { after } from "../../../schemas/time.ts";
import { TriageConfig } from "../../../schemas/triage.ts";
import { packagePath } from "../../../services/runtime/package.ts";
import { workloadOf } from "../../../services/runtime/workloads.ts";
import { evolve } from "../../../services/watcher/evolve.ts";
import { healthOf } from "../../../services/watcher/health.ts";
import { alertInput, eventInput } from "../../../services/watcher/inputs.ts";
import { Rehearser } from "../../../services/watcher/rehearsal.ts";
import { initialState } from "../../../services/watcher/state.ts";
import { podEvent } from "../../../tools/bench/replaying-server.ts";
import { times } from "../../support/eventually.ts";

const json = (value) => JSON.parse(JSON.stringify(value));
const pod = (workload, index = 0) => `shop/${workload}-7d9f8b6c5-${String(index).padStart(5, "x")}`;
const pull = (image, cause) => `Failed to pull image "${image}": ${cause}`;
const crash = "Back-off restarting failed container";

class Desk {
  time = "2027-01-01T00:00:00.000Z";
  facts = [];
  version = 0;

  constructor(config = {}) {
    this.config = TriageConfig.parse(config);
    this.rehearser = new Rehearser(this.config);
    const run = this.rehearser.run.bind(this.rehearser);
    this.rehearser.run = (...words) => {
      const facts = run(...words);
      this.facts.push(...facts);
      return facts;
    };
  }

  /** `decision` or `decision gate`; empty when there was none. */
  feed(input) {
    const facts = this.rehearser.feed(json({ ...input, time: this.time }));
    const { decision, gate } = facts.find(({ type }) => type.includes("decided"))?.data ?? {};
    return facts.some(({ data }) => data.ignored?.length)
      ? "filtered reason"
      : [decision, gate].join(" ").trim();
  }

  event(name, reason, message = "", { lasted = 0, cluster = "prod", ...rest } = {}) {
    const raw = podEvent(name, reason, message, {
      firstTimestamp: after(this.time, -lasted * 1000),
      lastTimestamp: this.time,
      ...rest,
    });
    raw.metadata.resourceVersion = String(++this.version);
    raw.metadata.uid += message;
    return this.feed(eventInput(cluster, raw));
  }

  node(name, reason) {
    return this.event(`default/${name}`, reason, "", {
      type: "Normal",
      involvedObject: { kind: "Node", name },
    });
  }

  alert(status, labels, startsAt = "2027-01-01T00:00:00Z") {
    return this.feed(
      alertInput(
        "prod",
        { status, labels: { alertname: "HighErrors", ...labels }, startsAt },
        "apikey:am",
      ),
    );
  }

  observe(name, family, state) {
    const [namespace, podName] = name.split("/");
    const data = {
      suspect: `prod/${podName}-${namespace}/${family}`,
      state,
      detail: "",
      after: this.time,
    };
    return this.feed({ id: "look", type: "fleetlog.cluster.observed.v1", cluster: "prod", data });
  }

  wait(seconds) {
    this.time = after(this.time, seconds * 1000);
    this.rehearser.tick(this.time);
    return this;
  }

  run(command) {
    return this.rehearser.run({ config: this.config, ...command }, this.time);
  }

  of(kind) {
    return this.facts.filter(({ type }) => type.includes(kind));
  }

  get causes() {
    return this.of("incident.opened").map(({ data }) => data.cause);
  }

  get open() {
    return this.rehearser.state.incidents.size;
  }
}

describe("triage", () => {
  it("has the defaults that the manual shows", () => {
    const manual = readFileSync(packagePath("docs", "incidents.md"), "utf8");
    assert.deepEqual(
      TriageConfig.parse(parse(/```yaml\n(reasons:.*?)```/s.exec(manual)[1])),
      TriageConfig.parse({}),
    );
  });

  describe("gates", () => {
    for (const [reason, message, options, outcome, config] of [
      ["Pulling", "", {}, "filtered reason"],
      ["OOMKilled", "", {}, "opened"],
      ["OOMKilled", "", { type: "" }, "opened"],
      ["OOMKilled", "", { type: "Normal" }, "filtered info"],
      ["OOMKilled", "", { lastTimestamp: "2026-12-31T20:00:00Z" }, "filtered stale"],
      [
        "OOMKilled",
        "",
        {},
        "filtered namespace_excluded",
        { namespaces: { allow: ["shop"], exclude: ["sh*"] } },
      ],
      ["OOMKilled", "", {}, "filtered namespace_not_allowed", { namespaces: { allow: ["bank"] } }],
      ["BackOff", crash, { count: 2, lasted: 600 }, "filtered backoff_min_count"],
      ["BackOff", crash, { count: 3, lasted: 119 }, "filtered settle"],
      ["BackOff", crash, { count: 3, lasted: 120 }, "opened"],
      ["BackOff", crash, { count: 0, firstTimestamp: null }, "opened"],
      ["Unhealthy", "", { count: 2, lasted: 600 }, "filtered unhealthy_min_count"],
      ["FailedMount", "", {}, "filtered settle"],
      [
        "Failed",
        pull("r.io/a", "429 Too Many Requests"),
        { count: 2 },
        "filtered imagepull_transient_min_count",
      ],
      ["Failed", pull("r.io/a:503", 'failed to resolve "r.io/a:503": not found'), {}, "opened"],
      ["Failed", "Error: ErrImagePull", {}, "filtered imagepull_unexplained"],
      ["FailedScheduling", "", { count: 4, lasted: 600 }, "filtered failedscheduling_min_count"],
      ["FailedScheduling", "", { count: 5, lasted: 60 }, "filtered failedscheduling_min_span"],
      [
        "FailedScheduling",
        "",
        { count: 9, lastTimestamp: "2026-12-31T23:40:00Z" },
        "filtered failedscheduling_stale",
      ],
      [
        "FailedScheduling",
        "no nodes available",
        { count: 9, lasted: 600 },
        "filtered autopilot_scale_to_zero",
        { gates: { autopilotClusters: ["prod"] } },
      ],
      [
        "FailedScheduling",
        "as the scheduler writes it",
        {
          count: null,
          firstTimestamp: null,
          lastTimestamp: null,
          eventTime: "2026-12-31T23:00:00.000000Z",
          series: { count: 5, lastObservedTime: "2027-01-01T00:00:00.000000Z" },
        },
        "opened",
      ],
      ["TriggeredScaleUp", "", {}, "filtered scaleup_mark_reporter"],
    ]) {
      it(`${reason} ${message} ${JSON.stringify(options).slice(0, 50)}: ${outcome}`, () =>
        assert.equal(new Desk(config).event(pod("api"), reason, message, options), outcome));
    }

    it("holds a scheduling failure while the autoscaler adds a node, and not once it declines", () => {
      const autoscaler = { source: { component: "cluster-autoscaler" }, type: "Normal" };
      const desk = new Desk();
      assert.equal(
        desk.event(pod("api"), "TriggeredScaleUp", "", autoscaler),
        "filtered scaleup_mark",
      );
      assert.equal(
        desk.wait(899).event(pod("api"), "FailedScheduling", "", { count: 9, lasted: 900 }),
        "filtered scaleup_hold",
      );
      assert.equal(desk.wait(1).event(pod("api"), "FailedScheduling", "", { count: 10 }), "opened");
      desk.event(pod("web"), "NotTriggerScaleUp", "", autoscaler);
      assert.equal(desk.event(pod("web"), "FailedScheduling"), "opened");
    });

    it("takes the API server's word for a count, but not for the time that a fault must last", () => {
      const desk = new Desk();
      desk.event(pod("api"), "FailedScheduling");
      assert.equal(
        desk.wait(119).observe(pod("api"), "FailedScheduling", "failing"),
        "filtered failedscheduling_min_span",
      );
      assert.equal(desk.wait(1).observe(pod("api"), "FailedScheduling", "failing"), "opened");
      assert.equal(desk.observe(pod("api"), "FailedScheduling", "failing"), "");
    });
  });

  describe("folding", () => {
    it("makes one incident of 60 pods on a failing registry, with a bounded list of symptoms", () => {
      const desk = new Desk();
      for (let index = 0; index < 60; index++) {
        const [name, image, cluster] = [
          pod(`app${index % 30}`, index),
          `r.io/app${index % 30}:v1`,
          `c${index % 2}`,
        ];
        desk.event(name, "Failed", pull(image, "503 Service Unavailable"), { count: 3, cluster });
        desk.event(name, "Failed", "Error: ErrImagePull", { count: 3, cluster });
        desk.event(name, "BackOff", `Back-off pulling image "${image}"`, {
          type: "Normal",
          cluster,
        });
      }
      assert.deepEqual(desk.causes, ["registry/r.io"]);
      const notes = desk.of("noted").map(({ data }) => data);
      assert.deepEqual([notes.length, notes[0].affected], [19, "registry r.io"]);
      assert.match(notes.at(-1).text, /more symptoms/);
    });

    it("keeps apart two missing images on one registry, and two crashing workloads on one node", () => {
      const desk = new Desk();
      for (const name of ["a", "b"])
        desk.event(pod(name), "Failed", pull(`r.io/${name}`, "manifest unknown"));
      for (const name of ["c", "d"]) desk.event(pod(name), "OOMKilled");
      assert.deepEqual(
        desk.causes,
        ["a", "b", "c", "d"].map((name) => `prod/workload/shop/${name}`),
      );
    });

    it("puts what fails on a dead node down to the node", () => {
      const desk = new Desk();
      assert.equal(desk.node("node-1", "NodeNotReady"), "opened");
      assert.equal(
        desk.event(pod("a"), "NodeNotReady", "", { source: { component: "node-controller" } }),
        "folded",
      );
      assert.equal(desk.event(pod("b"), "Unhealthy"), "folded");
      assert.equal(desk.node("node-2", "NodeNotReady"), "opened");
    });

    it("joins an alert and the events of one workload, and notes when that makes it critical", () => {
      const desk = new Desk();
      assert.equal(
        desk.alert("firing", { namespace: "shop", deployment: "api", pod: "kube-state-metrics-0" }),
        "opened",
      );
      assert.equal(desk.event(pod("api"), "OOMKilled"), "folded");
      assert.equal(
        desk.alert("firing", { alertname: "Slow", namespace: "shop", pod: pod("api", 1).slice(5) }),
        "folded",
      );
      assert.deepEqual(
        desk.of("noted").map(({ data }) => data.kind),
        ["escalation", "symptom"],
      );
    });

    it("slides its window with each new occurrence, but not with a replay", () => {
      const desk = new Desk({ window: "10m" });
      const fail = (count, rest?) => desk.event(pod("api"), "OOMKilled", "", { count, ...rest });
      assert.deepEqual(
        [fail(1), desk.wait(500) && fail(2), desk.wait(500) && fail(3)],
        ["opened", "deduped", "deduped"],
      );
      const lastTimestamp = desk.time;
      assert.equal(desk.wait(500) && fail(3, { lastTimestamp }), "");
      assert.equal(desk.wait(101) && fail(4), "opened");
    });
  });

  describe("endings", () => {
    it("ends an incident a little after its last member recovers, and a recurrence opens another", () => {
      const desk = new Desk();
      const fail = (index) =>
        desk.event(pod("api", index), "FailedScheduling", "", { count: 5, lasted: 600 });
      times(2, fail);
      assert.equal(desk.event(pod("api", 0), "Scheduled", "", { type: "Normal" }), "recovered");
      assert.equal(desk.wait(600).open, 1);
      desk.observe(pod("api", 1), "FailedScheduling", "recovered");
      assert.equal(desk.wait(29).open, 1);
      assert.equal(desk.wait(1).open, 0);
      assert.equal(fail(2), "opened");
    });

    it("does not lose a failure that came while the record was being closed", () => {
      const desk = new Desk();
      desk.event(pod("api"), "OOMKilled");
      const [{ record }] = desk.of("opened");
      const resolvedAt = desk.wait(1).time;
      desk.wait(1).event(pod("api", 1), "OOMKilled");
      desk.run({ closures: [{ record, time: resolvedAt, byTriage: false }] });
      assert.deepEqual([desk.causes.length, desk.open], [2, 1]);
    });

    it("takes an alert's copies as one, and no late firing after it has resolved", () => {
      const desk = new Desk();
      const send = (status, startsAt?) => desk.alert(status, { severity: "critical" }, startsAt);
      assert.deepEqual(
        [send("firing"), send("firing"), send("resolved"), send("firing")],
        ["opened", "", "recovered", ""],
      );
      assert.equal(desk.wait(30) && send("firing", desk.time), "opened");
      assert.equal(
        desk.alert("firing", { alertname: "Watchdog", severity: "none" }),
        "filtered info",
      );
    });

    it("follows up once on an incident that has gone silent", () => {
      const desk = new Desk();
      desk.event(pod("api"), "OOMKilled");
      assert.equal(desk.wait(899).of("noted").length, 0);
      assert.deepEqual(
        desk
          .wait(1)
          .wait(3600)
          .of("noted")
          .map(({ data }) => data.kind),
        ["follow-up"],
      );
    });

    it("does not take a crash loop's moment of readiness, or a pod's deletion, for recovery at once", () => {
      const config = TriageConfig.parse({});
      const start = "2027-01-01T00:00:00.000Z";
      const suspect = { kind: "Pod", uid: "u", family: "CrashLoopBackOff", sightedAt: start };
      const ready = (status, sinceSeconds) => ({
        metadata: { uid: "u" },
        status: {
          conditions: [
            { type: "Ready", status, lastTransitionTime: after(start, sinceSeconds * 1000) },
          ],
        },
      });
      const at = (seconds, object) =>
        healthOf(config, suspect, object, after(start, seconds * 1000))?.state;
      assert.deepEqual(
        [
          at(400, ready("False", 0)),
          at(400, ready("True", 390)),
          at(400, ready("True", 100)),
          at(59),
          at(60),
        ],
        ["failing", undefined, "recovered", undefined, "recovered"],
      );
    });
  });

  it("mutes what matches, until the mute expires", () => {
    const desk = new Desk();
    desk.run({
      mute: { workload: "api*", reason: "OOMKilled", for: "1h" },
      id: "m",
      by: "user:sre",
    });
    assert.deepEqual(
      [desk.event(pod("api"), "OOMKilled"), desk.event(pod("web"), "OOMKilled")],
      ["muted muted", "opened"],
    );
    assert.equal(desk.wait(3600).event(pod("api"), "OOMKilled", "", { count: 2 }), "opened");
  });

  it("puts warnings past the daily cap in a digest, and never holds back a critical cause", () => {
    const desk = new Desk({ dailyWarningCap: 2 });
    const warn = (index) => desk.event(pod(`w${index}`), "Failed", "Error: secret not found");
    assert.deepEqual(times(4, warn), [
      "opened",
      "opened",
      "digested daily_cap",
      "digested daily_cap",
    ]);
    assert.deepEqual(
      new Set(times(30, (index) => desk.event(pod(`c${index}`), "OOMKilled"))),
      new Set(["opened"]),
    );
    assert.deepEqual(
      desk
        .wait(3600)
        .wait(3600)
        .of("digest")
        .map(({ data }) => data.lines.map(({ topic }) => topic)),
      [["prod/shop/w2 Failed", "prod/shop/w3 Failed"]],
    );
    assert.equal(desk.wait(86_400) && warn(2), "opened");
  });

  it("is unmoved by repeats of its inputs, counts members truly, and is rebuilt from its events", async () => {
    const step = fc.record({
      name: fc.tuple(fc.constantFrom("a", "b"), fc.nat(1)).map((parts) => pod(...parts)),
      kind: fc.constantFrom(
        ["OOMKilled", ""],
        ["FailedScheduling", ""],
        ["Scheduled", ""],
        ["Evicted", ""],
        ["Failed", pull("r.io/a", "timeout")],
        ["Pulled", '"r.io/a"'],
      ),
      count: fc.nat(6),
      pause: fc.constantFrom(0, 1, 40),
    });
    await fc.assert(
      fc.property(fc.array(step, { maxLength: 40, size: "max" }), (steps) => {
        const [once, twice] = [new Desk(), new Desk()];
        for (const { name, kind, count, pause } of steps) {
          for (const desk of [once.wait(pause), twice.wait(pause), twice])
            desk.event(name, ...kind, { count, lasted: 600 });
        }
        const decided = (desk) => desk.of("decided").map(({ data }) => data.decision);
        assert.deepEqual(decided(twice), decided(once));
        const { state } = once.rehearser;
        for (const [record, { failing }] of state.incidents) {
          assert.equal(
            failing,
            [...state.suspects.values()].filter((one) => one.incident === record && one.failing)
              .length,
          );
        }
        const rebuilt = initialState();
        for (const fact of json(once.facts)) evolve(rebuilt, fact);
        const rows = (tables) => json(Object.values(tables).map((table) => [...table]));
        assert.deepEqual(rows(rebuilt), rows(state));
      }),
    );
  });

  it("names a pod's workload", () => {
    const long = "a-very-long-name-for-a-deployment-that-gets-cut-off";
    for (const [kind, name, workload] of [
      ["Pod", "payments-api-7d9f8b6c5-x2vbz", "payments-api"],
      ["Pod", "backup-29184720-q4zkd", "backup"],
      ["Pod", "fluentd-x2vbz", "fluentd"],
      ["Pod", "payments-db-0", "payments-db"],
      ["Pod", "payments-redis-cache", "payments-redis-cache"],
      ["Pod", `${`${long}-7d9f8b6c5`.slice(0, 58)}x2vbz`, long],
      ["ReplicaSet", "payments-api-7d9f8b6c5", "payments-api"],
      ["Job", "backup-29184720", "backup"],
      ["constructor", "x", "x"],
      ["Node", "node-1", undefined],
    ]) {
      assert.equal(workloadOf(kind, name), workload);
    }
  });
});
