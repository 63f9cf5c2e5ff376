import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { callTool, puppetPrograms } from "../../support/broker.ts";
import { metricBecomes } from "../../support/chat/gateway.ts";
import { runCommand } from "../../support/cli.ts";
import { eventually } from "../../support/eventually.ts";
import { cleanup } from "../../support/servers.ts";
import { adminKey, request, startStack } from "../../support/stack.ts";

const counter = (subcommand, status, tool = "kubectl") =>
  `kubeagents_tool_invocations_total{tool="${tool}",subcommand="${subcommand}",status="${status}"}`;

describe("commands through the broker", () => {
  const defer = cleanup(after);
  let stack;
  let puppet;
  const send = (line, rest = {}, url = stack.url) =>
    request(url, adminKey, "POST", "/v1/exec", { argv: line.split(" "), cluster: "prod", ...rest });
  const cli = (line) =>
    runCommand("fleetlog", line.split(" "), {
      env: { FLEETLOG_URL: stack.url, FLEETLOG_TOKEN: adminKey },
    });
  const rowsOf = (id, columns) =>
    stack.rows(`select ${columns} from tool_calls where request_id = $1`, [id]);
  const pidIn = (name) =>
    eventually(async () => /^(\d+)\n/.exec(await readFile(join(puppet.folder, name), "utf8"))[1]);
  /** Where nothing reaps orphans, one that was killed stays as a zombie. */
  const ended = (pid) =>
    eventually(async () => {
      const stat = await readFile(`/proc/${pid}/stat`, "utf8").catch(() => "");
      if (!/\) Z/.test(stat)) assert.throws(() => process.kill(Number(pid), 0));
    });

  before(async () => {
    puppet = await puppetPrograms(defer, ["prod", "gke_shop_us-east1_test"]);
    stack = await startStack(defer, {
      services: ["broker", "projector", "forensics"],
      env: { ...puppet.env, FLEETLOG_EXEC_MAX_OUTPUT: "100KiB" },
    });
  });

  it("passes words as they are, with no shell, and audits identifiers only", async () => {
    const { body } = await send("kubectl -n shop get deploy cart -l $(id);`planted`", {
      requestId: "one",
      record: "incidents/a",
    });
    assert.deepEqual(
      { ...body, durationMs: 0 },
      {
        ...{ status: "completed", exitCode: 0, stderr: "", durationMs: 0, cluster: "prod" },
        ...{ truncated: false, timedOut: false },
        stdout: "get\ndeploy\ncart\n--namespace=shop\n--selector=$(id);`planted`\n",
      },
    );
    const expected = {
      ...{ tool: "kubectl", subcommand: "get", status: "completed", exit_code: 0 },
      ...{ actor: "apikey:admin", record: "incidents/a" },
      ...{ cluster: "prod", namespace: "shop", workload: "cart" },
    };
    assert.deepEqual(await rowsOf("one", Object.keys(expected).join()), [expected]);
    assert.doesNotMatch(JSON.stringify(await stack.rows("select * from events")), /planted/);
    await metricBecomes(stack.host, counter("get", "success"), 1);
  });

  it("exits with the command's code, 77 when blocked and 74 when cut", async () => {
    const [failed, blocked, cut, unnamed, listed] = await Promise.all([
      ...["get pods fail", "delete pod a", "get pods flood"].map((rest) =>
        cli(`exec --cluster prod -- kubectl ${rest}`),
      ),
      cli("exec -- kubectl get pods"),
      cli("clusters"),
    ]);
    assert.deepEqual(failed, { code: 3, stdout: "", stderr: "plugin: [REDACTED_SECRET]\n" });
    assert.deepEqual([blocked.code, cut.code, unnamed.code], [77, 74, 1]);
    assert.match(blocked.stderr, /delete is not a listed read.*rule kubernetes.read-only/);
    assert.equal(cut.stdout, `${"é€\n".repeat(17_066)}é`);
    assert.match(unnamed.stderr, /name one cluster, of prod, gke_shop/);
    assert.match(listed.stdout, /gke_shop_us-east1_test +shop +us-east1/);
    await metricBecomes(stack.host, counter("delete", "blocked"), 1);
    const forbidden =
      'kubeagents_credential_proxy_requests_total{endpoint="/v1/exec",status_code="403"}';
    await metricBecomes(stack.host, forbidden, 1);
  });

  it("audits what it blocks and what it cannot read", async () => {
    const { status, body } = await send("kubectl get pods", { kubeconfig: "/a", requestId: "two" });
    const rule = "kubernetes.identity-change-forbidden";
    assert.deepEqual(
      [status, body.status, body.code, body.rule],
      [403, "blocked", "SECURITY_POLICY_BLOCKED", rule],
    );
    assert.deepEqual(await rowsOf("two", "status, rule"), [{ status: "blocked", rule }]);
    for (const argv of [[], ["kubectl", "get\0"], "kubectl get"])
      assert.equal((await send("", { argv })).status, 400);
    await metricBecomes(stack.host, counter("other", "error", "other"), 3);
  });

  it("gives a command none of its own environment", async () => {
    const { stdout } = (
      await send("gcloud projects describe env", { cluster: "gke_shop_us-east1_test" })
    ).body;
    assert.match(stdout, /^CLOUDSDK_CORE_PROJECT=shop$/m);
    assert.match(stdout, /^HOME=.*fleetlog-exec-/m);
    assert.doesNotMatch(stdout, /^(FLEETLOG|npm_|KUBECONFIG)/m);
  });

  it("stops a command at its deadline", async () => {
    const { body } = await send("kubectl get pods hang late", { timeoutSeconds: 0.05 });
    assert.deepEqual([body.timedOut, body.exitCode], [true, 124]);
  });

  it("kills the command of a caller who hangs up", async () => {
    const host = await stack.replica(["broker"], {
      CREDENTIAL_PROXY_MAX_CONCURRENT_COMMANDS: "1",
      FLEETLOG_EXEC_WAIT_SECONDS: "0.05",
    });
    const caller = new AbortController();
    const body = {
      argv: ["kubectl", "get", "pods", "hang", "left"],
      cluster: "prod",
      requestId: "left",
    };
    const call = stack
      .as("admin", host.url)
      .call({ method: "POST", path: "/v1/exec", body, signal: caller.signal });
    const pid = await pidIn("left");
    assert.deepEqual(await rowsOf("left", "status"), [{ status: "started" }]);
    assert.equal((await send("kubectl get pods", {}, host.url)).body.bound, "slot");
    await metricBecomes(host, counter("get", "busy"), 1);
    caller.abort();
    await assert.rejects(call);
    await ended(pid);
    await eventually(async () =>
      assert.deepEqual(await rowsOf("left", "status, exit_code, duration_ms >= 0 as ran"), [
        { status: "abandoned", exit_code: null, ran: true },
      ]),
    );
    await metricBecomes(host, counter("get", "abandoned"), 1);
    assert.equal((await send("kubectl get pods", {}, host.url)).status, 200);
  });

  it("is an MCP tool, for a task's asker and with the exec grant only", async () => {
    const task = { id: "task-1", asker: "user:ana", context: "session-1", record: "incidents/b" };
    const tokenWith = (grants) => stack.host.identity.ownToken("fleetlog:agent", grants, task);
    const input = { argv: ["kubectl", "get", "pods", "-l", "planted"], cluster: "prod" };
    assert.match(
      (await callTool(stack.url, tokenWith(["exec"]), "run_command", input)).stdout,
      /planted/,
    );
    for (const [name, given] of [
      ["run_command", input],
      ["list_clusters", {}],
    ])
      assert.equal((await callTool(stack.url, tokenWith([]), name, given)).error, "FORBIDDEN");
    const rows = await stack.rows(
      `select concat_ws(' ', service, tool, status, on_behalf_of, session_id, record) as line, args, result
       from tool_calls where correlation_id = 'task-1' and tool <> 'list_clusters' order by 1`,
    );
    const lines = [
      "broker kubectl completed",
      "mcp run_command completed",
      "mcp run_command rejected",
    ];
    assert.deepEqual(
      rows,
      lines.map((line) => ({
        line: `${line} user:ana session-1 incidents/b`,
        args: null,
        result: null,
      })),
    );
  });

  it("kills the command of an MCP caller who hangs up", async () => {
    const caller = new AbortController();
    const input = { argv: ["kubectl", "get", "pods", "hang", "tool"], cluster: "prod" };
    const body = {
      jsonrpc: "2.0",
      id: 1,
      method: "tools/call",
      params: { name: "run_command", arguments: input },
    };
    const headers = { accept: "application/json, text/event-stream" };
    const call = stack.admin.call({
      method: "POST",
      path: "/mcp",
      body,
      headers,
      signal: caller.signal,
    });
    const pid = await pidIn("tool");
    caller.abort();
    await assert.rejects(call);
    await ended(pid);
  });

  it("says which program is missing", async () => {
    const host = await stack.replica(["broker"], { FLEETLOG_GCLOUD: join(puppet.folder, "none") });
    assert.match((await send("gcloud version", {}, host.url)).body.message, /cannot run .*none/);
  });

  it("runs nothing that the log cannot record, unless it is told to", async () => {
    const full = { FLEETLOG_QUOTA_AUDIT: "1KiB" };
    const other = await startStack(defer, {
      services: ["broker"],
      env: { ...puppet.env, ...full },
    });
    const refusal = await eventually(async () => {
      const { body } = await send("kubectl get pods", {}, other.url);
      return body.error ? body : assert.fail("there is still room");
    });
    assert.match(`${refusal.error}: ${refusal.message}`, /^LOG_FULL: the command was not run/);
    const anyway = await other.replica(["broker"], { FLEETLOG_EXEC_WITHOUT_LOG: "true" });
    await other.nats.daemon.stop("SIGKILL");
    await eventually(async () => assert.throws(anyway.assertReady));
    assert.equal((await send("kubectl get pods", {}, other.url)).body.error, "LOG_UNAVAILABLE");
    assert.equal((await send("kubectl get pods", {}, anyway.url)).body.exitCode, 0);
    await metricBecomes(anyway, "fleetlog_audit_records_unlogged_total", 2);
  });
});
