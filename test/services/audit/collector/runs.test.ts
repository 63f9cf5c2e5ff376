import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { loadStreams } from "../../../../services/audit/streams.ts";
import { ListingServer } from "../../../../tools/bench/listing-server.ts";
import { deployment } from "../../../support/audited.ts";
import { chatFile, startWorker } from "../../../support/chat/gateway.ts";
import { runCommand } from "../../../support/cli.ts";
import { eventually } from "../../../support/eventually.ts";
import { cleanup, scratchFolder } from "../../../support/servers.ts";
import { adminKey, request, startStack } from "../../../support/stack.ts";

/** A schedule with one slot, which has passed. A restart with a later year has missed that one. */
const once = (year) => `0 0 0 1 1 * ${year}`;
const slotOf = (year) => `${year}-01-01T00:00:00.000Z`;
const off = { cron: "off" };

describe("the collector's runs, with no repository", () => {
  const defer = cleanup(after);
  const checks = ["no-pdb", "no-spread"];
  let stack;
  let server;
  let file;
  let withExecutor;
  let worker;

  /** The shipped streams are off, since the time of day must not matter. */
  async function schedule(own) {
    const shipped = [...(await loadStreams(undefined)).keys()];
    const streams = {
      ...Object.fromEntries(shipped.map((id) => [id, off])),
      asked: { checks },
      ...own,
    };
    await writeFile(file, JSON.stringify({ streams }));
  }

  async function eventsOf(audit) {
    const rows = await stack.rows(
      `select type, data from events where type like 'fleetlog.audit.%' and data->>'audit' = $1
       order by sequence, index`,
      [audit],
    );
    return rows
      .map(({ type, data }) => [type.split(".")[2], data.slot].join(" ").trim())
      .filter((line) => /^(scheduled|due|started|finished|abandoned)/.test(line));
  }
  const eventsBecome = (audit, expected) =>
    eventually(async () => assert.deepEqual(await eventsOf(audit), expected));
  const streamsIn = (year) => ({
    daily: { checks, cron: once(year), runner: "collector" },
    modelled: { checks: ["idle-mig"], cron: once(year), instructions: "Ask gcloud." },
  });

  before(async () => {
    const folder = await scratchFolder(defer);
    server = await ListingServer.start([deployment({ replicas: 2 })]);
    defer(() => server.close());
    file = join(folder, "audits.yaml");
    await writeFile(join(folder, "kubeconfig"), server.kubeconfig("prod"));
    await schedule(streamsIn(2020));
    const env = { FLEETLOG_CLUSTERS: join(folder, "kubeconfig"), FLEETLOG_AUDITS: file };
    stack = await startStack(defer, {
      services: ["audit", "gateway", "projector", "forensics"],
      env,
    });
  });

  const collect = (...words) =>
    runCommand("fleetlog", ["audit", "collect", "--audit", "asked", ...words], {
      env: { FLEETLOG_URL: stack.url, FLEETLOG_TOKEN: adminKey },
    });
  const post = (path, body?) => stack.call("admin", "POST", `/v1/audits/${path}`, body);

  it("prints findings, or the ledger, without starting a run", async () => {
    const [printed, rehearsed] = await Promise.all([collect("--print"), collect("--dry-run")]);
    assert.match(
      printed.stdout,
      /^SEVERITY .*\nmajor +no-pdb +prod +shop +Deployment\/api .*\nminor +no-spread .*\n$/,
    );
    assert.match(rehearsed.stdout, /no-pdb\.prod\.shop\.deployment-api/);
    assert.deepEqual(await eventsOf("asked"), []);
  });

  it("is a tool, for callers with the grant", async () => {
    await stack.addKeys("nobody");
    const call = async (token) => {
      const client = new Client({ name: "test", version: "1" });
      defer(() => client.close());
      const requestInit = { headers: { authorization: `Bearer ${token}` } };
      await client.connect(
        new StreamableHTTPClientTransport(new URL(`${stack.url}/mcp`), { requestInit }),
      );
      const { content } = await client.callTool({
        name: "audit_collect",
        arguments: { audit: "asked", limit: 1 },
      });
      return JSON.parse(content[0].text);
    };
    const { findings, total } = await call(adminKey);
    assert.deepEqual([findings.map(({ check }) => check), total], [["no-pdb"], 2]);
    assert.equal((await call(stack.token("nobody"))).error, "FORBIDDEN");
    assert.equal((await stack.call("nobody", "POST", "/v1/audits/asked/collect")).status, 403);
  });

  it("keeps a run's findings, is partial on a refused list, and gives up with no cluster", async () => {
    assert.equal((await post("asked/collect")).body.status, "OPEN");
    server.faults.set("poddisruptionbudgets", [403]);
    assert.equal((await post("asked/collect")).body.status, "PARTIAL");
    server.faults.clear();
    server.faults.set("apis", [401]);
    assert.match(
      (await post("asked/collect")).body.message,
      /^no cluster could be read \(prod: .* 401/,
    );
    const run = ["started", "finished"];
    assert.deepEqual(await eventsOf("asked"), [...run, ...run, "started", "abandoned"]);
  });

  it("confirms one of a model's findings, contradicts another, and adds what it left out", async () => {
    const { scope, findings } = (await post("asked/collect", { mode: "print" })).body;
    const claimed = [findings[0], { ...findings[0], object: "Deployment/ghost" }];
    await post("asked/start", {});
    const finished = await post("asked/finish", {
      findings: { audit: "asked", scope, findings: claimed },
    });
    assert.equal(finished.status, 200, finished.body.message);
    const rows = await stack.rows(
      "select object, check_name, verdict from findings where audit = 'asked' order by 1, 2",
    );
    assert.deepEqual(rows.map(Object.values), [
      ["Deployment/api", "no-pdb", "confirmed"],
      ["Deployment/api", "no-spread", "confirmed"],
      ["Deployment/ghost", "no-pdb", "contradicted"],
    ]);
  });

  it("says why it cannot collect, and schedules nothing, without a cluster", async () => {
    assert.match((await post("modelled/collect")).body.message, /it needs an executor/);
    assert.equal((await post("nothing/collect")).status, 404);
    await schedule({ ...streamsIn(2020), unseen: streamsIn(2020).daily });
    const bare = await stack.replica(["audit"], { FLEETLOG_CLUSTERS: "" });
    const { body } = await request(bare.url, adminKey, "POST", "/v1/audits/asked/collect");
    await bare.stop();
    assert.match(body.message, /no cluster to audit/);
    assert.deepEqual(await eventsOf("unseen"), []);
  });

  it("runs a missed slot once on two replicas, through a failed attempt", async () => {
    await eventsBecome("daily", [`scheduled ${slotOf(2020)}`]);
    await schedule(streamsIn(2021));
    server.faults.set("apis", [401]);
    const replicas = await Promise.all([1, 2].map(() => stack.replica(["audit"])));
    await eventsBecome("daily", [
      `scheduled ${slotOf(2020)}`,
      `due ${slotOf(2021)}`,
      `started ${slotOf(2021)}`,
      "finished",
    ]);
    await Promise.all(replicas.map(({ stop }) => stop()));
    // There is no executor.
    assert.deepEqual(await eventsOf("modelled"), []);
  });

  it("makes a task of a stream that needs a model, and ends a run that the task leaves", async () => {
    withExecutor = { FLEETLOG_CHAT: await chatFile(defer, { executor: { bus: "worker" } }) };
    await stack.restart(withExecutor);
    await eventsBecome("modelled", [`scheduled ${slotOf(2021)}`]);
    worker = startWorker(defer, stack.nats.url);
    await schedule(streamsIn(2022));
    await stack.restart(withExecutor);
    const job = await worker.next();
    assert.deepEqual([job.task.platform, job.task.grants], ["system", ["audits", "exec"]]);
    assert.match(job.task.messages[0].text, /audit modelled.*idle-mig.*Ask gcloud\.$/s);
    job.finish("I would rather not.");
    await eventsBecome("modelled", [
      `scheduled ${slotOf(2021)}`,
      `due ${slotOf(2022)}`,
      `started ${slotOf(2022)}`,
      "abandoned",
    ]);
  });

  it("lets such a task finish its run, but not publish another", async () => {
    await schedule(streamsIn(2023));
    await stack.restart(withExecutor);
    const job = await worker.next();
    const { token } = (await stack.call("admin", "POST", `/v1/tasks/${job.task.id}/token`)).body;
    const asTask = async (path, body?) =>
      (await request(stack.url, token, "POST", `/v1/audits/${path}`, body)).status;
    const checks_run = [{ check: "idle-mig", command: "gcloud compute instance-groups list" }];
    const scope = { clusters: [{ name: "prod", location: "-", project: "-", checks_run }] };
    assert.equal(await asTask("asked/collect"), 403);
    assert.equal(await asTask("asked/collect", { mode: "print" }), 200);
    assert.equal(
      await asTask("modelled/finish", { findings: { audit: "modelled", scope, findings: [] } }),
      200,
    );
    job.finish("Done.");
    assert.equal((await eventsOf("modelled")).at(-1), "finished");
  });

  it("keeps to a schedule while it runs", async () => {
    await schedule({ often: { checks, cron: "* * * * * *", runner: "collector" } });
    const replica = await stack.replica(["audit"]);
    await stack.restart();
    await eventually(async () => assert.ok((await eventsOf("often")).includes("finished")));
    await replica.stop();
    const starts = (await eventsOf("often")).filter((line) => /^(due|started)/.test(line));
    assert.deepEqual([...new Set(starts)], starts);
  });
});
