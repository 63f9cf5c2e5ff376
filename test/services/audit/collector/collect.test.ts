import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { stringify } from "yaml";
import { CollectorManifest, FindingsDocument } from "../../../../schemas/findings.ts";
import { checks, googleChecks } from "../../../../services/audit/collector/checks.ts";
import { collect } from "../../../../services/audit/collector/collect.ts";
import { scheduleKind, slotsAround } from "../../../../services/audit/collector/schedule.ts";
import { loadStreams } from "../../../../services/audit/streams.ts";
import { packagePath } from "../../../../services/runtime/package.ts";
import { ListingServer } from "../../../../tools/bench/listing-server.ts";
import { deployment, object, service } from "../../../support/audited.ts";
import { cleanup, scratchFolder } from "../../../support/servers.ts";

const shipped = await loadStreams(undefined);
const [compliance, reliability] = ["compliance-audit", "obtainability-audit"].map((id) =>
  shipped.get(id),
);
const only = (...checks) => ({ ...reliability, checks });

describe("collecting", () => {
  const defer = cleanup();

  /** A stand-in for each name, all with these objects. */
  async function fleet(objects, ...names) {
    const folder = await scratchFolder(defer);
    const servers = [];
    for (const name of names.length > 0 ? names : ["prod"]) {
      const server = await ListingServer.start(objects);
      defer(() => server.close());
      await writeFile(join(folder, String(servers.push(server))), server.kubeconfig(name));
    }
    const run = (stream, files?) =>
      collect(
        stream,
        { sources: [folder], ownName: "own" },
        new AbortController().signal,
        files && {
          repository: "acme/infra",
          commit: "abcdef0",
          files: (prefix) =>
            Object.entries(files).flatMap(([path, content]) =>
              path.startsWith(prefix) ? { path, content } : [],
            ),
        },
      );
    return { folder, servers, run };
  }

  it("writes a valid document and manifest, the same each time, with no secret in them", async () => {
    const container = { env: [{ name: "A", value: "hunter2" }] };
    const { run } = await fleet([deployment({ replicas: 3, container }), service()]);
    for (const stream of [compliance, reliability]) {
      const { findings, manifest } = await run(stream);
      const [{ limitations, checks_run, checks_not_applicable }] =
        FindingsDocument.parse(findings).scope.clusters;
      assert.equal(limitations, undefined);
      assert.deepEqual(
        [...checks_run, ...checks_not_applicable].map(({ check }) => check),
        stream.checks,
      );
      assert.equal(
        CollectorManifest.parse(manifest).clusters[0].candidates.length,
        findings.findings.length,
      );
      assert.deepEqual((await run(stream)).findings, findings);
      assert.doesNotMatch(JSON.stringify([findings, manifest]), /hunter2/);
    }
  });

  it("lists each kind once, in pages, and again if a page has expired", async () => {
    const many = Array.from({ length: 1001 }, (_, at) =>
      deployment({ name: `a${at}`, replicas: 2 }),
    );
    const { servers, run } = await fleet(many);
    servers[0].faults.set("deployments", [200, 410]);
    assert.equal((await run(only("no-pdb", "no-spread"))).findings.findings.length, 2002);
    const expected = [
      "apis",
      "daemonsets",
      ...Array(2 + 3).fill("deployments"),
      "poddisruptionbudgets",
      "statefulsets",
    ];
    assert.deepEqual(servers[0].requests.sort(), expected);
  });

  it("leaves out the checks that need a refused list, and runs the rest", async () => {
    const { servers, run } = await fleet([deployment({ replicas: 2 })]);
    servers[0].faults.set("poddisruptionbudgets", [403]);
    const { findings, scope } = (await run(only("no-pdb", "pdb-overlapping", "no-spread")))
      .findings;
    assert.deepEqual(
      [findings, scope.clusters[0].checks_run].map((list) => list.map(({ check }) => check)),
      [["no-spread"], ["no-spread"]],
    );
    assert.match(
      scope.clusters[0].limitations,
      /^Not evaluated. no-pdb, pdb-overlapping: poddisruptionbudgets could not be listed: .* 403/,
    );
  });

  it("skips a cluster that is away, one that refuses, and a broken kubeconfig", async () => {
    const { folder, servers, run } = await fleet([], "prod", "away", "locked");
    servers[1].faults.set("apis", [503, 503, 503]);
    servers[2].faults.set("apis", [401]);
    await writeFile(join(folder, "broken"), "{");
    const { findings, manifest } = await run(reliability);
    const skipped = ["away", "locked", `kubeconfig ${folder}/broken`];
    assert.deepEqual(
      findings.scope.skipped.map(({ cluster }) => cluster),
      skipped,
    );
    assert.deepEqual(
      manifest.clusters.map(({ outcome }) => outcome),
      ["collected", "unreachable", "gate-failed", "gate-failed"],
    );
  });

  it("says that it has not made GKE's checks where they apply, and is not partial for it", async () => {
    const { servers, run } = await fleet([]);
    servers[0].groups.push("networking.gke.io");
    const [cluster] = (await run(compliance)).findings.scope.clusters;
    assert.equal(cluster.limitations, undefined);
    assert.deepEqual(
      cluster.checks_not_applicable.flatMap(({ check, reason }) =>
        /needs Google's APIs/.test(reason) ? check : [],
      ),
      ["workload-identity-off", "legacy-metadata", "public-control-plane"],
    );
  });

  it("reads the folder of a cluster's own name, unless two clusters have it", async () => {
    const api = deployment({ replicas: 2 });
    const { run } = await fleet(
      [api],
      "gke_a_z_prod",
      "gke_a_z_twin",
      "gke_b_z_twin",
      "production",
    );
    const files = {
      "clusters/prod/api.yaml": stringify(api),
      "clusters/twin/api.yaml": stringify(api),
    };
    const { findings } = (await run(only("no-pdb"), files)).findings;
    assert.deepEqual(
      findings.map(({ remediation }) => remediation.path),
      ["clusters/prod/api-pdb.yaml", undefined, undefined, undefined],
    );
  });

  it("takes a declaration's word for what is intended, where the stream allows it", async () => {
    const api = deployment({
      replicas: 2,
      metadata: { annotations: { "fleetlog.dev/intended": "no-spread, no-pdb" } },
    });
    const { findings, files } = await (await fleet([api])).run(only("no-pdb", "no-spread"), {
      "clusters/prod/api.yaml": stringify(api),
    });
    assert.deepEqual(
      [findings.declared, findings.findings, files].map((list) => list.map(({ check }) => check)),
      [["no-pdb"], ["no-spread"], []],
    );
  });

  it("quotes a name so that a shell passes it on as it is", async () => {
    const name = "it's $HOME; `x` *";
    const binding = object("ClusterRoleBinding", {
      name,
      roleRef: { kind: "ClusterRole", name: "cluster-admin" },
      subjects: [{ kind: "User", name: "ana" }],
    });
    const [{ evidence }] = (await (await fleet([binding])).run(only("cluster-admin-binding")))
      .findings.findings;
    const script = `kubectl() { printf %s "$2"; }; ${evidence.command}`;
    assert.equal(
      execFileSync("sh", ["-c", script], { encoding: "utf8" }),
      `clusterrolebinding/${name}`,
    );
  });
});

describe("the audit streams", () => {
  const defer = cleanup();
  async function load(text) {
    const file = join(await scratchFolder(defer), "audits.yaml");
    await writeFile(file, text);
    return loadStreams(file);
  }

  it("ship with every check of the collector on a roster and in the manual", () => {
    const known = [...checks.keys(), ...googleChecks.keys()];
    assert.deepEqual([...compliance.checks, ...reliability.checks].sort(), known.sort());
    const manual = readFileSync(packagePath("docs", "audit-checks.md"), "utf8");
    assert.deepEqual(
      known.filter((slug) => !manual.includes(`\`${slug}\``)),
      [],
    );
  });

  it("tell an executor what each check of its roster means", () => {
    for (const { id, runner, checks, instructions = "" } of shipped.values()) {
      const words = new Set(instructions.split(/[^a-z-]+/));
      if (runner === "executor") assert.deepEqual([...new Set(checks).difference(words)], [], id);
    }
  });

  it("are off without a roster, and take a file's changes", async () => {
    assert.equal(shipped.has("gce-compute-fleet-audit"), false);
    const streams = await load(`\ufeffstreams:\r
  compliance-audit: {cron: off, without: [legacy-metadata]}\r
  ai-security-audit: {checks: []} # not here\r
  gce-compute-fleet-audit: {checks: [idle-mig]}\r\n`);
    const roster = compliance.checks.filter((check) => check !== "legacy-metadata");
    assert.deepEqual(streams.get("compliance-audit"), {
      ...compliance,
      cron: undefined,
      checks: roster,
    });
    assert.equal(streams.has("ai-security-audit"), false);
    assert.equal(streams.get("gce-compute-fleet-audit").cron, "45 7 * * *");
  });

  for (const [settings, message] of [
    ["{cron: 61 6 * * *}", /streams.compliance-audit.cron: .*61/],
    ["{cron: '06:20'}", /cron: expected a cron pattern/],
    ["{without: [no-pbd]}", /without: no-pbd is not one of its checks/],
    ["{checks: [a, a]}", /checks: a check is listed twice/],
    ["{schedule: daily}", /Unrecognized key: "schedule"/],
  ]) {
    it(`refuse ${settings}`, () =>
      assert.rejects(load(`streams: {compliance-audit: ${settings}}`), message));
  }

  it("have slots in UTC, of which one begins on its very millisecond", () => {
    const day = (date) => `2027-01-0${date}T06:20:00.000Z`;
    for (const [offsetMs, latest] of [
      [-1, 1],
      [0, 2],
      [500, 2],
      [3_600_000, 2],
    ]) {
      assert.deepEqual(slotsAround("20 6 * * *", new Date(Date.parse(day(2)) + offsetMs)), {
        latest: day(latest),
        nextMs: Date.parse(day(latest + 1)),
      });
    }
  });

  it("come due once for each new slot, but not for one from before the install", () => {
    const state = scheduleKind.initial();
    const logged = ["01", "01", "02", "02", "01", "09"].flatMap((slot) => {
      const { facts } = scheduleKind.decide(state, { audit: "a", slot });
      for (const fact of facts) scheduleKind.evolve(state, fact);
      return facts.map(({ type, data }) => `${type.split(".")[2]} ${data.slot}`);
    });
    assert.deepEqual(logged, ["scheduled 01", "due 02", "due 09"]);
  });
});
