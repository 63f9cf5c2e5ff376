import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { parse } from "yaml";
import { packagePath } from "../../services/runtime/package.ts";
import { PrivateApt } from "../../tools/dev/apt.ts";
import { cached, run } from "../../tools/dev/cache.ts";
import { Daemon } from "../../tools/dev/daemon.ts";
import { freePort } from "../../tools/dev/folder.ts";
import { eventually, times } from "../support/eventually.ts";
import { scriptedModel } from "../support/model.ts";
import { cleanup, scratchFolder } from "../support/servers.ts";
import { append } from "../support/specification.ts";
import { allServices, startStack } from "../support/stack.ts";

const rulesFile = packagePath("deploy", "monitoring", "alerts.yaml");
const rules = parse(readFileSync(rulesFile, "utf8")).groups.flatMap((group) => group.rules);
const { panels } = JSON.parse(
  readFileSync(packagePath("deploy", "monitoring", "dashboard.json"), "utf8"),
);
const queries = [...rules, ...panels.flatMap((panel) => panel.targets ?? [])].map(({ expr }) =>
  expr.replaceAll("$__rate_interval", "1m"),
);

const stream = '{stream="GITHUB"}';
const filling = (perMinute) => ({
  [`fleetlog_stream_bytes${stream}`]: `0+${perMinute}x300`,
  [`fleetlog_stream_quota_bytes${stream}`]: "1000000+0x300",
});
const gauge = (series, bad, good) => [{ [series]: `${bad}+0x300` }, { [series]: `${good}+0x300` }];
const counter = (series) => [{ [series]: "0+1x300" }, { [series]: "9+0x300" }];
const commits = (fast) => ({
  'fleetlog_commit_duration_seconds_bucket{le="0.5"}': `0+${fast}x300`,
  'fleetlog_commit_duration_seconds_bucket{le="2.5"}': "0+100x300",
  'fleetlog_commit_duration_seconds_bucket{le="+Inf"}': "0+100x300",
});
const clusters = (second) => ({
  'k8s_event_watcher_cluster_up{cluster="east",instance="a"}': "0+0x300",
  'k8s_event_watcher_cluster_up{cluster="east",instance="b"}': `${second}+0x300`,
});

/** By alert: five hours of series that fire it, and five that do not. */
const cases = {
  FleetlogAbsent: [{}, { fleetlog_log_up: "0+0x300" }],
  FleetlogLogUnreachable: gauge("fleetlog_log_up", 0, 1),
  FleetlogStreamFilling: [filling(200), filling(50)],
  FleetlogStreamNearlyFull: [filling(2500), filling(200)],
  FleetlogStreamCopyBehind: gauge("fleetlog_stream_copies_behind", 1, 0),
  FleetlogCommitsSlow: [commits(50), commits(100)],
  FleetlogAuditRecordsUnlogged: counter("fleetlog_audit_records_unlogged_total"),
  FleetlogProjectionBehind: gauge("fleetlog_projection_lag_commits", 5000, 40),
  FleetlogProjectionUnmeasured: [{}, { fleetlog_projection_diverged: "0+0x300" }],
  FleetlogProjectionDiverged: gauge("fleetlog_projection_diverged", 1, 0),
  FleetlogEventsParked: gauge("fleetlog_parked_events", 1, 0),
  FleetlogEffectsStuck: gauge("fleetlog_reactor_stuck", 1, 0),
  FleetlogLeftPaused: gauge("fleetlog_executor_paused", 1, 0),
  FleetlogClusterUnwatched: [clusters(0), clusters(1)],
  FleetlogKubeconfigUnusable: counter("k8s_event_watcher_cluster_discovery_errors_total"),
  FleetlogChatDown: gauge("fleetlog_chat_platform_up", 0, 1),
  FleetlogTasksNeverStarted: counter(
    'kubeagents_a2a_gateway_task_terminals_total{source="gateway-never-started"}',
  ),
  FleetlogBrokerBusy: counter("kubeagents_credential_proxy_admission_refusals_total"),
};

const prefixed = (prefix, names) => names.split(" ").map((name) => prefix + name);
const wellKnown = [
  "process_start_time_seconds",
  ...prefixed(
    "k8s_event_watcher_",
    "events_seen_total events_filtered_total events_injected_total events_deduped_total inject_errors_total session_creates_total triage_sessions_total active_incidents cluster_up",
  ),
  ...prefixed(
    "kubeagents_",
    "tool_invocations_total tool_execution_duration_seconds vcs_requests_total vcs_proposals_merged_total chat_messages_inbound_total chat_sessions_total",
  ),
  ...prefixed(
    "kubeagents_credential_proxy_",
    "requests_total admission_wait_seconds admission_refusals_total slots_in_use slot_cap child_memory_reserved_bytes",
  ),
  ...prefixed(
    "kubeagents_a2a_gateway_",
    "messages_inbound_total sessions_total task_terminals_total gchat_events_received_total gchat_pulls_total chat_messages_total notify_marks_dropped_total",
  ),
];

describe("monitoring", () => {
  const defer = cleanup();
  let program;

  before(async () => {
    const folder = await cached("prometheus", async (folder, scratch) => {
      const apt = await PrivateApt.open(scratch);
      // Later releases have it in a package of its own.
      const apart = (await apt.dependenciesOf("prometheus")).filter((name) => name === "promtool");
      await apt.unpack(["prometheus", ...apart], folder);
    });
    program = (name) => join(folder, "usr/bin", name);
  });

  it("has alerts that fire when they should, and only then", async () => {
    assert.deepEqual(
      Object.keys(cases),
      rules.flatMap(({ alert }) => alert ?? []),
    );
    const tests = Object.entries(cases).flatMap(([alert, inputs]) =>
      inputs.map((input, quiet) => ({
        name: `${alert} ${quiet ? "is quiet" : "fires"}`,
        interval: "1m",
        input_series: Object.entries(input).map(([series, values]) => ({ series, values })),
        promql_expr_test: [
          {
            expr: `count(ALERTS{alertname="${alert}",alertstate="firing"})`,
            eval_time: "290m",
            exp_samples: quiet ? [] : [{ labels: "{}", value: 1 }],
          },
        ],
      })),
    );
    const file = join(await scratchFolder(defer), "tests.yaml");
    await writeFile(
      file,
      JSON.stringify({ rule_files: [rulesFile], evaluation_interval: "5m", tests }),
    );
    await run(program("promtool"), ["check", "rules", "--lint-fatal", rulesFile]);
    const { stdout } = await run(program("promtool"), ["test", "rules", file]).catch(
      ({ stdout, stderr }) => assert.fail(stdout + stderr),
    );
    assert.match(stdout, /SUCCESS/);
  });

  it("is scraped by Prometheus, which has every series that the rules and the dashboard ask for", async () => {
    const model = await scriptedModel(defer);
    const stack = await startStack(defer, { services: allServices, env: model.env });
    await stack.addIncidents();
    const [folder, port] = [await scratchFolder(defer), await freePort()];
    const scrape = {
      job_name: "fleetlog",
      static_configs: [{ targets: [new URL(stack.host.metricsUrl).host] }],
    };
    const config = {
      global: { scrape_interval: "2s", evaluation_interval: "1s" },
      rule_files: [rulesFile],
      scrape_configs: [scrape],
    };
    await writeFile(join(folder, "prometheus.yaml"), JSON.stringify(config));
    const api = async (path, query = {}) => {
      const answer = await (
        await fetch(`http://127.0.0.1:${port}/api/v1/${path}?${new URLSearchParams(query)}`)
      ).json();
      assert.equal(answer.status, "success", JSON.stringify([query, answer]));
      return answer.data;
    };
    const flags = {
      "config.file": join(folder, "prometheus.yaml"),
      "storage.tsdb.path": join(folder, "data"),
      "web.listen-address": `127.0.0.1:${port}`,
    };
    const args = Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`);
    const daemon = new Daemon({
      name: "prometheus",
      folder,
      command: program("prometheus"),
      args,
      options: { env: {} },
      probe: () => api("rules"),
    });
    defer(() => daemon.stop("SIGKILL"));
    await daemon.start();

    await eventually(async () => {
      await stack.write("detector", "incidents/a", append("symptoms", "x"));
      const { result } = await api("query", {
        query: 'fleetlog:stream_seconds_until_full{stream="RECORDS"} > 0',
      });
      assert.equal(result.length, 1);
    }, 60_000);
    const served = Object.keys(await api("metadata"));
    const asked = queries.flatMap(
      (query) => query.match(/\b(?:fleetlog|kubeagents|k8s|process)_\w+/g) ?? [],
    );
    const missing = [...wellKnown, ...asked].filter(
      (name) => !served.includes(name.replace(/_(bucket|sum)$/, "")),
    );
    assert.deepEqual(missing, []);
    for (const query of queries) await api("query", { query });
  });

  it("makes no series of what callers send", async () => {
    const stack = await startStack(defer, { services: allServices });
    await stack.addIncidents();
    const send = (word) => [
      stack.call("admin", "POST", "/v1/exec", { argv: [word, word] }),
      stack.call("admin", "POST", "/v1/exec", { argv: ["kubectl", word], cluster: word }),
      stack.call("admin", "POST", `/v1/vcs/${word}`, {}),
      stack.call("admin", "GET", `/${word}`),
      stack.write("detector", `incidents/${word}`, append(word, word)),
      stack.admin.chat(word, word),
    ];
    await Promise.all(times(5, (index) => send(`planted${index}`)).flat());
    assert.doesNotMatch(await (await fetch(stack.host.metricsUrl)).text(), /planted/);
  });
});
