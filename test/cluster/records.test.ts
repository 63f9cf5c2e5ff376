import assert from "node:assert/strict";
import { collect } from "../../tools/cli/output.ts";
import { Client } from "../../tools/client/index.ts";
import { runCommand } from "../support/cli.ts";
import { eventually } from "../support/eventually.ts";
import { apiAudience, testCluster } from "../support/kubernetes.ts";
import { cleanup } from "../support/servers.ts";
import { append, set } from "../support/specification.ts";
import { incidents, openClass, startStack } from "../support/stack.ts";

describe("records on a real API server", () => {
  const defer = cleanup(after);
  let cluster;
  let stack;
  const withToken = (token, url = stack.url) => new Client(url, { token, retryForMs: 0 });
  const tokenOf = (account) =>
    cluster.kubectl(`-n kagent create token ${account} --audience fleetlog`);

  async function applied(context, namespace = "kagent") {
    await cluster.kubectl(`-n ${namespace} apply -f -`, {
      ...context,
      metadata: { name: context.metadata.name },
    });
    return eventually(async () => {
      const { metadata, status } = JSON.parse(
        await cluster.kubectl(`-n ${namespace} get sharedcontext ${context.metadata.name} -o json`),
      );
      assert.equal(status.observedGeneration, metadata.generation);
      const [{ status: accepted, reason, message }] = status.conditions;
      return `${accepted} ${reason}: ${message}`;
    });
  }

  before(async () => {
    cluster = await testCluster(defer);
    await cluster.kubectl("create namespace kagent");
    for (const name of ["detector", "leaver"])
      await cluster.kubectl(`-n kagent create serviceaccount ${name}`);
    // The CRD comes after the server has started, and there are two replicas.
    stack = await startStack(defer, {
      env: { FLEETLOG_KUBECONFIG: await cluster.fleetlogAccess() },
    });
    await stack.replica();
    await cluster.kubectl("apply -f -", (await runCommand("fleetlog", ["crd"])).stdout);
    await cluster.kubectl("wait --for condition=established crd/sharedcontexts.kslate.dev");
    assert.equal(await applied(incidents), "True Applied: revision 1");
  });

  it("gives a ServiceAccount its roles", async () => {
    const detector = withToken(await tokenOf("detector"));
    await detector.write("incidents/a", set("status", "open"));
    assert.equal((await detector.get("incidents/a")).fields.status.author, "sa:kagent/detector");
    await assert.rejects(detector.write("incidents/a", append("hypotheses", "x")), { status: 403 });
  });

  it("refuses tokens that are meant for others, unless it is told to take users'", async () => {
    const forApiServer = await cluster.kubectl("-n kagent create token detector");
    const forOthers = await cluster.kubectl("-n kagent create token detector --audience vault");
    for (const token of [forApiServer, forOthers, cluster.tokens.sre, "made-up"]) {
      await assert.rejects(withToken(token).whoami(), { status: 401 });
    }
    const { url } = await stack.replica(["records"], { FLEETLOG_USER_AUDIENCE: apiAudience });
    assert.deepEqual(await withToken(cluster.tokens.sre, url).whoami(), {
      identity: "user:sre",
      grants: [],
    });
    assert.deepEqual((await withToken(cluster.tokens.sre, url).getClass("incidents")).your_roles, [
      "operator",
    ]);
    await assert.rejects(withToken(forApiServer, url).whoami(), { status: 401 });
  });

  it("soon shuts out a deleted ServiceAccount, and ends its watch", async () => {
    const context = openClass("left", { notes: { type: "append" } });
    context.spec.roles.writer.identities = ["sa:kagent/leaver"];
    await applied(context);
    const leaver = withToken(await tokenOf("leaver"));
    await leaver.whoami();
    const watching = collect(leaver.watch("left")).catch((error) => error.status);
    await cluster.kubectl("-n kagent delete serviceaccount leaver");
    await eventually(() => assert.rejects(leaver.whoami(), { status: 401 }), 40_000);
    assert.equal(await watching, 401);
  });

  it("reports in the status why a class is refused, and keeps the one that it had", async () => {
    const withField = (field) => openClass("jobs", { size: field });
    await stack.addKeys("writer");
    await applied(withField({ type: "integer", enum: [1, 2] }));
    await stack.as("writer").write("jobs/a", set("size", 1));
    assert.match(
      await applied(withField({ type: "integer", evidance: "required" })),
      /^False Invalid: .*evidance/,
    );
    assert.match(await applied(withField({ type: "string" })), /^False Incompatible: .*jobs\/a/);
    assert.equal(await applied(withField({ type: "number" })), "True Applied: revision 2");
  });

  it("lets no namespace take over another's class, or one that has none", async () => {
    assert.match(await applied(incidents, "default"), /^False Incompatible: .*namespace kagent/);
    await stack.admin.applyClass(openClass("manual", { a: { type: "append" } }));
    assert.match(
      await applied(openClass("manual", { b: { type: "append" } })),
      /belongs to no namespace/,
    );
  });

  it("destroys nothing when the resource is deleted", async () => {
    const context = openClass("kept", { notes: { type: "append" } });
    await stack.addKeys("writer");
    await applied(context);
    await stack.as("writer").write("kept/a", append("notes", "x"));
    await cluster.kubectl("-n kagent delete sharedcontext kept");
    assert.equal((await stack.as("writer").write("kept/a", append("notes", "y"))).version, 2);
    assert.equal(await applied(context), "True Applied: revision 1");
  });

  it("answers 503, not 401, while the API server is down, and goes on afterwards", async () => {
    const detector = withToken(await tokenOf("detector"));
    await cluster.apiServer.stop("SIGKILL");
    await assert.rejects(detector.whoami(), { status: 503, code: "IDENTITY_UNAVAILABLE" });
    assert.equal((await stack.admin.whoami()).identity, "apikey:admin");
    await cluster.apiServer.start();
    assert.equal((await detector.whoami()).identity, "sa:kagent/detector");
    assert.equal(
      await applied(openClass("later", { a: { type: "append" } })),
      "True Applied: revision 1",
    );
  });
});
