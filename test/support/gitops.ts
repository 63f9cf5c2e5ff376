import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { lastSequence, readCommits } from "../../streams/index.ts";
import { chatFile, startWorker } from "./chat/gateway.ts";
import { runCommand } from "./cli.ts";
import { eventually } from "./eventually.ts";
import { startGithub } from "./github/index.ts";
import { openLog, scratchFolder } from "./servers.ts";
import { adminKey, request, startStack } from "./stack.ts";

export const files = { "README.md": "Hi\n", "apps/api.yaml": "replicas: 1\n" };

/** GitHub with `acme/infra` and `acme/apps`, a stack that manages both, and an executor. */
export async function startGitops(defer, { services, env = {} }) {
  const github = await startGithub(defer, { "acme/infra": files, "acme/apps": files });
  const FLEETLOG_CHAT = await chatFile(defer, { executor: { bus: "worker" }, maxInFlight: 100 });
  const stack = await startStack(defer, {
    services,
    env: { ...github.env, FLEETLOG_CHAT, GITHUB_WATCHER_SWEEPS: "issues,pr_comments", ...env },
  });
  const log = await openLog(defer, stack.nats.url);
  const home = await scratchFolder(defer);
  const repo = github.repository("acme/infra");
  const rig = {
    github,
    repo,
    stack,
    home,
    worker: () => startWorker(defer, stack.nats.url, undefined, { concurrency: 20 }),
    post: (path, body, token = adminKey) => request(stack.url, token, "POST", path, body),
    /** Sends one file to the branch `platform-agent/NAME`. */
    submit: (name, rest = {}, token = adminKey) =>
      rig.post(
        "/v1/suggestions",
        {
          ...{ repository: repo.name, branch: `platform-agent/${name}`, title: `fix: ${name}` },
          files: [{ path: "apps/api.yaml", content: `name: ${name}\n` }],
          ...rest,
        },
        token,
      ),
    async open(name, rest = {}) {
      const { status, body } = await rig.submit(name, rest);
      assert.equal(status, 200, JSON.stringify(body));
      return repo.thread(body.number);
    },
    pullsOn: (name) => repo.pulls.filter(({ branch }) => branch === `platform-agent/${name}`),
    said: (thread) => thread.comments.filter(({ author }) => author === github.app.login),
    /** Our comments in the thread, once there are that many. */
    saidOnce: (thread, count = 1) =>
      eventually(() => {
        assert.equal(rig.said(thread).length, count);
        return rig.said(thread).map(({ body }) => body);
      }),
    suggest: (words, token = adminKey) =>
      runCommand("fleetlog", ["suggest", ...words], {
        env: { FLEETLOG_URL: stack.url, FLEETLOG_TOKEN: token, HOME: home },
      }),
    git: (folder, ...words) =>
      execFileSync("git", words, {
        cwd: folder,
        env: { PATH: process.env.PATH, HOME: home },
        encoding: "utf8",
      }).trim(),
    async events(filter, wanted = (_event) => true) {
      const events = [];
      const until = await lastSequence(log, "DECISIONS", filter);
      for await (const { items } of readCommits(log, "DECISIONS", { filter, until }))
        events.push(...items.flatMap((commit) => commit.decode()));
      return events.filter(wanted);
    },
    /** Resolves once the reactor has nothing left to do for the events that it has seen. */
    idle: (reactor) =>
      eventually(async () => {
        const events = await rig.events(`decisions.effects-${reactor}.0`);
        const count = (word) => events.filter(({ type }) => type.includes(word)).length;
        assert.equal(count("succeeded"), count("requested"));
      }),
  };
  return rig;
}
