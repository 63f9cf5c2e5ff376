import assert from "node:assert/strict";
import { once } from "node:events";
import { readdir, readFile, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { tokensOf } from "../../../services/broker/tokens.ts";
import { collect } from "../../../tools/cli/output.ts";
import { Launched } from "../../../tools/dev/launch.ts";
import { puppetPrograms } from "../../support/broker.ts";
import { eventually, times } from "../../support/eventually.ts";
import { startGithub } from "../../support/github/index.ts";
import { Kms, keyVersion } from "../../support/google-cloud.ts";
import { cleanup, query, scratchFolder } from "../../support/servers.ts";
import { adminKey, request, startStack } from "../../support/stack.ts";

const asking = { org_name: "acme", repositories: ["infra"], scope: "platform-agent-scope" };

describe("GitHub tokens", () => {
  const defer = cleanup(after);
  let github;
  let stack;
  let folder;
  const ask = (token, body = asking, url = stack.url) =>
    request(url, undefined, "POST", "/token", body, token && { "x-oidc-token": token });
  const asBroker = (body, host = stack.host) =>
    ask(host.identity.ownToken("fleetlog:broker"), body, host.url);
  const tokensAt = ({ runtime }) => {
    const tokens = tokensOf(runtime);
    return {
      get: (signal = new AbortController().signal) => tokens.get("acme/infra", signal),
      forget: () => tokens.forget("acme/infra"),
    };
  };
  const saved = async (name, text) => {
    await writeFile(join(folder, name), text);
    return join(folder, name);
  };

  before(async () => {
    folder = await scratchFolder(defer);
    github = await startGithub(defer, { "acme/infra": { a: "a" }, "acme/other": { a: "a" } });
    const env = {
      ...github.env,
      FLEETLOG_GITHUB_TOKEN: "",
      FLEETLOG_REPOSITORIES: "acme/infra",
      FLEETLOG_GITHUB_APP_ID: `${github.app.id}`,
      FLEETLOG_GITHUB_APP_KEY_FILE: await saved(
        "key.pem",
        `\ufeff${github.app.privateKey.replaceAll("\n", " \r\n")}`,
      ),
    };
    stack = await startStack(defer, { services: ["minter", "projector", "forensics"], env });
  });

  it("are bare, for one repository, and with no more than the broker needs", async () => {
    const { status, body } = await asBroker(asking);
    const { token, repositories, permissions } = github.app.minted.at(-1);
    assert.deepEqual([status, body, repositories], [200, token, ["acme/infra"]]);
    assert.deepEqual(permissions, github.app.permissions);
    await asBroker({ ...asking, permissions: {} });
    assert.deepEqual(github.app.minted.at(-1).permissions, { metadata: "read" });
  });

  it("are for nobody but the broker, and no other repository or scope", async () => {
    const { identity } = stack.host;
    const count = github.app.minted.length;
    const answers = await Promise.all([
      ...[undefined, "wrong", adminKey, identity.ownToken("fleetlog:gitops", ["vcs"])].map(
        (token) => ask(token),
      ),
      ask(identity.ownToken("fleetlog:broker", [], { id: "t", context: "c" })),
      ...[["other"], ["infra", "other"], [], ["*"]].map((repositories) =>
        asBroker({ ...asking, repositories }),
      ),
      asBroker({ ...asking, scope: "admin" }),
      asBroker({ ...asking, permissions: { administration: "write" } }),
    ]);
    assert.deepEqual(
      answers.map(({ status }) => status),
      [401, 401, 403, 403, 403, 403, 400, 400, 403, 403, 400],
    );
    assert.equal(github.app.minted.length, count);
    const blocked =
      "select from tool_calls where (service, status, actor) = ('minter', 'blocked', 'apikey:admin')";
    assert.equal((await stack.rows(blocked)).length, 1);
  });

  it("need a key that can sign, or the minter does not start", async () => {
    for (const [overrides, reason] of [
      [{ FLEETLOG_GITHUB_APP_KEY_FILE: "" }, /set one of/],
      [{ FLEETLOG_GITHUB_APP_ID: "" }, /APP_ID: required/],
      [{ FLEETLOG_GITHUB_APP_KEY_FILE: await saved("bad.pem", "no") }, /not an RSA private key/],
      [{ FLEETLOG_GITHUB_APP_KEY_FILE: github.app.privateKey }, /not the key itself$/],
    ])
      await assert.rejects(stack.replica(["minter"], overrides), reason);
  });

  it("are signed for by Cloud KMS", async () => {
    const kms = await Kms.start(defer, folder);
    const host = await stack.replica(["minter"], { ...kms.env, FLEETLOG_GITHUB_APP_KEY_FILE: "" });
    const version = { key: github.app.privateKey, state: "DISABLED" };
    kms.versions.set(keyVersion, version);
    const { body } = await asBroker(asking, host);
    assert.match(body.message, /^Cloud KMS: .*DISABLED/);
    assert.ok(!JSON.stringify(body).includes(kms.bearers[0]));
    version.state = "ENABLED";
    kms.limited = 1;
    assert.equal(await tokensAt(host).get(), github.app.minted.at(-1).token);
  });

  it("are minted once for many calls, and again when refused or near their end", async () => {
    const tokens = tokensAt(stack.host);
    const leaving = new AbortController();
    const left = tokens.get(leaving.signal);
    leaving.abort();
    await assert.rejects(left);
    const [first, ...others] = await Promise.all(times(20, () => tokens.get()));
    assert.deepEqual(new Set([...others, await tokens.get()]), new Set([first]));
    tokens.forget();
    github.app.tokenLifeMs = 590_000;
    assert.equal(new Set([first, await tokens.get(), await tokens.get()]).size, 3);
    github.app.tokenLifeMs = 3_600_000;
  });

  it("are asked for three times at most, and once if that cannot help", async () => {
    for (const [status, expected] of [
      [500, 3],
      [404, 1],
    ]) {
      const end = github.fail(/access_tokens/, status, 100);
      const before = github.requests.length;
      await assert.rejects(tokensAt(stack.host).get(), { code: "FORGE_TOKEN_REFRESH_FAILED" });
      end();
      assert.equal(github.requests.length - before, 2 * expected);
    }
  });

  describe("in a broker of its own", () => {
    const launch = async (services, env) => {
      const process = new Launched(["serve", ...services], {
        env: { ...stack.environment, FLEETLOG_LOG_LEVEL: "debug", ...env },
      });
      defer(() => process.stop("SIGKILL"));
      const url = await process.ready();
      const call = (path, body) => request(url, adminKey, "POST", `/v1/${path}`, body);
      return { process, call };
    };
    const repository = "acme/infra";

    it("come from an existing Minty, by a token file or a Google ID token", async () => {
      const seen = [];
      let refuses = false;
      const minty = createServer(async (incoming, response) => {
        const { pathname, searchParams } = new URL(incoming.url, "http://minty");
        response.setHeader("metadata-flavor", "Google");
        if (pathname.endsWith("/identity"))
          return response.end(`id-for-${btoa(searchParams.get("audience"))}`);
        if (pathname !== "/token") return response.end("p");
        const proof = incoming.headers["x-oidc-token"];
        seen.push([proof, await json(incoming)]);
        response
          .writeHead(refuses ? 403 : 200)
          .end(refuses ? `no to ${proof}` : `${github.token}\n`);
      });
      await once(minty.listen(0, "127.0.0.1"), "listening");
      defer(() => minty.close().closeAllConnections());
      const address = `127.0.0.1:${minty.address().port}`;
      const env = { FLEETLOG_GITHUB_APP_ID: "", FLEETLOG_MINTER_URL: `http://${address}/token` };
      const file = await saved("token", "projected-token\n");
      const host = await stack.replica([], { ...env, FLEETLOG_MINTER_TOKEN_FILE: file });
      assert.equal(await tokensAt(host).get(), github.token);
      // The stand-in is also the only metadata server that this process knows.
      const google = {
        GCE_METADATA_HOST: address,
        GCE_METADATA_IP: address,
        GOOGLE_CLOUD_PROJECT: "p",
      };
      const { process, call } = await launch(["broker"], {
        ...env,
        ...google,
        HOME: folder,
        CLOUDSDK_CONFIG: folder,
        GOOGLE_APPLICATION_CREDENTIALS: "",
      });
      refuses = true;
      const { body } = await call("vcs/identity", { repository });
      assert.match(body.message, /^the broker got no GitHub token/);
      await eventually(() => assert.match(process.output, /403: no to \[token\]/));
      refuses = false;
      assert.equal((await call("vcs/identity", { repository })).body.login, "fleetlog[bot]");
      const idToken = `id-for-${btoa(env.FLEETLOG_MINTER_URL)}`;
      assert.deepEqual(
        seen,
        ["projected-token", idToken, idToken].map((proof) => [proof, asking]),
      );
    });

    it("reach no agent, event, row, log line, error or process's arguments", async () => {
      const personal = github.tokenFor("ana");
      const { process, call } = await launch(["broker"], {
        ...(await puppetPrograms(defer)).env,
        FLEETLOG_SERVICE_URL: stack.url,
        FLEETLOG_GITHUB_TOKEN: personal,
      });
      const seen = [];
      const lookAtProcesses = async () => {
        const pids = (await readdir("/proc")).filter(Number);
        seen.push(
          ...(await Promise.all(
            pids.map((pid) => readFile(`/proc/${pid}/cmdline`, "utf8").catch(() => "")),
          )),
        );
      };
      const stopLooking = github.before(/\.git\//, lookAtProcesses, 100);
      const statusOf = async (path, body) => {
        const answer = await call(path, body);
        seen.push(answer.body);
        return answer.status;
      };
      const change = (name) => ({
        repository,
        branch: `platform-agent/${name}`,
        message: "m",
        files: [{ path: "b", content: name }],
      });
      const proposal = { repository, branch: "platform-agent/a", title: "t", body: "b" };
      assert.deepEqual(
        [
          await statusOf("vcs/commit", change("a")),
          await statusOf("vcs/clone", { repository }),
          await statusOf("vcs/proposal-create", proposal),
          await statusOf("exec", { argv: ["kubectl", "get", "pods", "env"] }),
        ],
        [200, 200, 200, 200],
      );
      stopLooking();
      // GitHub's failures quote the very token that they were sent.
      const message = `bad token ${github.app.minted.at(-1).token}`;
      for (const status of [422, 500, 401]) {
        const end = github.fail(/\/pulls|receive-pack/, status, 100, { message });
        assert.notEqual(await statusOf("vcs/proposal-list", { repository }), 200);
        assert.notEqual(await statusOf("vcs/commit", change(`b${status}`)), 200);
        end();
      }
      await process.stop();
      await stack.rows("select 1");
      const rows = await query(stack.environment.DATABASE_URL, "select * from fleetlog.event_rows");
      const everything = JSON.stringify([
        seen,
        rows,
        await collect(stack.admin.replay()),
        process.output,
      ]);
      for (const proof of ["git-remote-http", "mint_token", "KUBECONFIG=", "bad token"])
        assert.ok(everything.includes(proof), proof);
      const tokens = [personal, ...github.app.minted.map(({ token }) => token)];
      const planted = [
        ...tokens.flatMap((token) => [
          token.slice(-30),
          btoa(`x-access-token:${token}`).slice(30, 60),
        ]),
        ...[github.app.privateKey.split("\n")[5], "planted-in-the-kubeconfig", adminKey],
      ];
      assert.deepEqual(
        planted.filter((secret) => everything.includes(secret)),
        [],
      );
    });
  });
});
