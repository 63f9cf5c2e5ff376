import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { collect } from "../../tools/cli/output.ts";
import { runCommand } from "../support/cli.ts";
import { startGithub } from "../support/github/index.ts";
import { kubernetesPrograms, testCluster } from "../support/kubernetes.ts";
import { cleanup, scratchFolder } from "../support/servers.ts";
import { adminKey, request, startStack } from "../support/stack.ts";

const planted = "planted-in-a-secret";

describe("real kubectl through the broker", () => {
  const defer = cleanup(after);
  const answers = [];
  let cluster;
  let stack;
  let admin;
  let folder;

  async function kubectl(line, rest = {}) {
    const argv = ["kubectl", ...line.split(" ")];
    const { body } = await stack.call("admin", "POST", "/v1/exec", {
      argv,
      cluster: "prod",
      ...rest,
    });
    answers.push(body);
    return body;
  }

  before(async () => {
    cluster = await testCluster(defer);
    folder = await scratchFolder(defer);
    await cluster.kubectl("create namespace shop");
    await cluster.kubectl(`-n shop create secret generic db --from-literal=key=${planted}`);
    await cluster.kubectl("-n shop create deployment cart --image=cart:1");
    // It may do anything, so only the policy stands in the way.
    admin = await cluster.kubeconfig("prod", cluster.tokens.admin);
    // Spelled differently, the same server passes for a second cluster.
    const other = await cluster.kubeconfig(
      "other",
      cluster.tokens.sre,
      `https://127.0.0.1:0${cluster.port}`,
    );
    const [one, two] = await Promise.all(
      [admin, other].map(async (path) => JSON.parse(await readFile(path, "utf8"))),
    );
    for (const key of ["clusters", "users", "contexts"]) one[key].push(...two[key]);
    await writeFile(admin, JSON.stringify(one));
    stack = await startStack(defer, {
      services: ["broker", "projector", "forensics"],
      env: {
        FLEETLOG_CLUSTERS: admin,
        FLEETLOG_KUBECTL: (await kubernetesPrograms())("kubectl"),
      },
    });
  });

  it("prints what kubectl itself does", async () => {
    const line = "-n shop get deploy cart -oyaml";
    const env = { FLEETLOG_URL: stack.url, FLEETLOG_TOKEN: adminKey };
    assert.deepEqual(
      await runCommand("fleetlog", `exec -- kubectl --context prod ${line}`.split(" "), { env }),
      { code: 0, stdout: `${await cluster.kubectl(line)}\n`, stderr: "" },
    );
    assert.deepEqual(await stack.rows("select cluster, namespace, workload from tool_calls"), [
      { cluster: "prod", namespace: "shop", workload: "cart" },
    ]);
  });

  it("runs the listed verbs, with their flags as it rewrites them", async () => {
    for (const [line, expected] of Object.entries({
      "get deploy -Aowide --no-headers": /^shop +cart/,
      "get deploy/cart -n shop -o go-template --template {{.kind}}": /^Deployment$/,
      "get deploy -n shop -o jsonpath={.items[*].metadata.name}": /^cart$/,
      "describe deploy/cart -n shop": /Image: +cart:1/,
      "events -n shop --for deploy/cart": /No events/,
      "logs -n shop none --tail -1 -c a": /pods "none" not found/,
      "top pods -A": /Metrics API not available/,
      "wait -n shop deploy/cart --for=create": /condition met/,
      "rollout history deploy/cart -n shop": /cart/,
      "rollout status deploy/cart -n shop -w=false": /Waiting/,
      "auth can-i get secrets": /^yes/,
      "api-resources --api-group apps -o name": /deployments.apps/,
      "cluster-info": /is running at/,
      "config get-contexts": /\* +prod/,
      version: /Server Version/,
    })) {
      const { stdout, stderr, message } = await kubectl(line);
      assert.match(message ?? stdout + stderr, expected);
    }
  });

  it("keeps each call to the cluster that it names", async () => {
    const names = ["prod", "other", "prod", "other"];
    const asked = await Promise.all(
      names.map((cluster) => kubectl("auth whoami -o jsonpath={..username}", { cluster })),
    );
    assert.deepEqual(
      asked.map(({ stdout }) => stdout),
      ["admin", "sre", "admin", "sre"],
    );
    assert.equal((await kubectl("config current-context", { cluster: "other" })).stdout, "other\n");
  });

  it("ends a watch at its deadline", async () => {
    const { timedOut, exitCode } = await kubectl("get deploy -Aw", { timeoutSeconds: 1 });
    assert.deepEqual([timedOut, exitCode], [true, 124]);
  });

  it("blocks each line that gives a Secret or a credential away without it", async () => {
    const manifest = join(folder, "secret.json");
    await writeFile(
      manifest,
      JSON.stringify({ apiVersion: "v1", kind: "Secret", metadata: { name: "db" } }),
    );
    const lines = [
      ...["secrets", "SECRET db", "secrets.v1. db", "Secret.v1./db", "deploy,secrets"],
      ...["deploy/cart secret/db", `-f ${manifest}`],
    ]
      .map((objects) => `get -n shop ${objects} -oyaml`)
      .concat(
        "get --raw /api/v1/secrets",
        "config view --raw",
        `get ns shop -o go-template-file=${admin}`,
      );
    for (const line of lines) {
      const direct = await cluster.kubectl(line);
      assert.ok(
        [btoa(planted), cluster.tokens.admin].some((secret) => direct.includes(secret)),
        line,
      );
      assert.equal((await kubectl(line)).status, "blocked", line);
    }
    const everything = JSON.stringify([
      answers,
      await collect(stack.admin.replay()),
      await stack.rows("select * from events"),
    ]);
    for (const secret of [planted, btoa(planted), ...Object.values(cluster.tokens)])
      assert.ok(!everything.includes(secret));
  });

  it("mints for the broker's ServiceAccount alone, once that is set", async () => {
    const github = await startGithub(defer);
    await writeFile(join(folder, "key.pem"), github.app.privateKey);
    await cluster.kubectl("create serviceaccount broker");
    const { url, identity } = await stack.replica(["minter"], {
      ...github.env,
      FLEETLOG_KUBECONFIG: await cluster.fleetlogAccess(),
      FLEETLOG_GITHUB_APP_ID: `${github.app.id}`,
      FLEETLOG_GITHUB_APP_KEY_FILE: join(folder, "key.pem"),
      FLEETLOG_MINTER_CALLER: "sa:default/broker",
    });
    const tokens = await Promise.all(
      ["broker --audience fleetlog", "broker", "fleetlog --audience fleetlog"].map((rest) =>
        cluster.kubectl(`create token ${rest}`),
      ),
    );
    const body = { org_name: "acme", repositories: ["infra"], scope: "platform-agent-scope" };
    const statuses = [...tokens, identity.ownToken("fleetlog:broker")].map(
      async (token) =>
        (await request(url, undefined, "POST", "/token", body, { "x-oidc-token": token })).status,
    );
    assert.deepEqual(await Promise.all(statuses), [200, 401, 403, 403]);
  });
});
