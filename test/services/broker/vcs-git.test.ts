import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { snapshotPages } from "../../../services/runtime/vcs.ts";
import { times } from "../../support/eventually.ts";
import { startBroker } from "../../support/github/broker.ts";
import { git, importCommit } from "../../support/github/git.ts";
import { cleanup, scratchFolder } from "../../support/servers.ts";

const branch = "platform-agent/change";
const bot = "fleetlog[bot]";
const change = (content = "a\n", rest = {}) => ({
  branch,
  message: "fix: change a",
  files: [{ path: "a.yaml", content }],
  ...rest,
});

describe("the verbs that use git", () => {
  const defer = cleanup(after);
  let github;
  let stack;
  let fresh;
  before(async () => {
    ({ github, stack, fresh } = await startBroker(defer));
  });

  /** A caller's copy, made from the bundle that `clone` gives. */
  async function copyOf(vcs) {
    const cloned = await vcs("clone", { branch });
    const folder = await scratchFolder(defer);
    const file = join(folder, "bundle");
    writeFileSync(file, cloned.bundle, "base64");
    git(folder, ["init", "--bare", "--template="]);
    git(folder, ["fetch", file, "refs/heads/*:refs/heads/*"]);
    const { base_revision } = cloned;
    const work = (files, parent = cloned.revision ?? base_revision) => {
      const ref = "refs/heads/work";
      importCommit(folder, { ref, parent, files, by: "agent", message: "Work", timeMs: 0 });
      git(folder, ["bundle", "create", file, "work", `^${base_revision}`]);
      return { branch, base_revision, bundle: readFileSync(file, "base64") };
    };
    return { ...cloned, work };
  }

  it("publishes a bundle, once, on a base that has advanced", async () => {
    const { repo, vcs } = fresh();
    const request = { ...(await copyOf(vcs)).work({ "a.yaml": "a\n" }), expected: null };
    repo.push("main", { "b.yaml": "b\n" });
    github.loseReply(/receive-pack$/);
    const first = await vcs("publish", request);
    assert.deepEqual(first, { revision: repo.tip(branch), changed: true });
    assert.deepEqual(await vcs("publish", request), { ...first, changed: false });
    assert.equal(repo.read(branch, "a.yaml"), "a\n");
  });

  it("extends a branch around a person's commit, and never overwrites one", async () => {
    const { repo, vcs, refusal } = fresh();
    await vcs("commit", change());
    const stale = await copyOf(vcs);
    repo.push(branch, { "fixup.yaml": "1\n" }, { message: "Fix up" });
    const late = stale.work({ "a.yaml": "b\n" });
    assert.equal(await refusal("publish", late), "409 BRANCH_DIVERGED");
    assert.equal(
      await refusal("publish", { ...late, expected: stale.revision }),
      "409 BRANCH_DIVERGED",
    );
    assert.equal(
      await refusal("publish", { ...late, expected: repo.tip(branch) }),
      "409 NOT_FAST_FORWARD",
    );
    repo.push("main", { "b.yaml": "b\n" });
    await vcs("publish", (await copyOf(vcs)).work({ "a.yaml": "b\n" }));
    const messages = repo.log(branch).map(({ message }) => message);
    assert.deepEqual(messages, ["Work", "Fix up", "fix: change a", "Begin"]);
  });

  it("loses to a push that lands during its own", async () => {
    const { repo, refusal } = fresh();
    github.before(/receive-pack$/, () => repo.push(branch, { "theirs.yaml": "1\n" }));
    assert.equal(await refusal("commit", change()), "409 BRANCH_DIVERGED");
    assert.equal(repo.log(branch)[0].author, "alice");
  });

  it("refuses protected branches, other targets, foreign branches and bad bundles", async () => {
    const { repo, vcs, refusal } = fresh(undefined, "acme/apps");
    assert.equal(await refusal("clone"), "409 BASE_BRANCH_MISSING");
    for (const name of ["release", "trunk", "theirs"]) repo.push(name, { "x.yaml": name });
    repo.defaultBranch = "trunk";
    const copy = await copyOf(vcs);
    const request = copy.work({ "a.yaml": "a\n" });
    const writes = github.writes.length;
    for (const [differences, expected] of [
      ...["main", "Master", "production", "run/1", "release", "trunk"].map((name) => [
        { branch: name },
        "409 PROTECTED_BRANCH",
      ]),
      [{ target: branch }, "409 TARGET_IS_BRANCH"],
      [{ target: "main" }, "409 TARGET_NOT_BASE"],
      [{ cloned_from: branch }, "409 CLONED_BRANCH"],
      [{ branch: "theirs", advance: true }, "409 CLONED_BRANCH"],
      [{ branch: "refs/heads/main" }, "400 INVALID_REQUEST"],
      [{ bundle: "bm90IGEgYnVuZGxl" }, "400 INVALID_REQUEST"],
      [{ bundle: request.bundle.slice(0, -60) }, "400 INVALID_REQUEST"],
      [copy.work({ "a.yaml": "a\n" }, repo.tip("main")), "409 NOT_FAST_FORWARD"],
      [{ repository: "acme/other" }, "403 REPOSITORY_NOT_MANAGED"],
    ]) {
      const answer = await refusal("publish", { ...request, ...differences });
      assert.equal(answer, expected, JSON.stringify(differences));
    }
    assert.equal(
      await refusal("commit", change("a", { branch: "release" })),
      "409 PROTECTED_BRANCH",
    );
    assert.equal(await refusal("commit", change("a", { branch: "theirs" })), "409 CLONED_BRANCH");
    repo.push("release", { "x.yaml": "rewritten" }, { from: null });
    assert.equal(await refusal("publish", request), "409 BASE_MOVED");
    assert.equal(github.writes.length, writes);
  });

  it("advances the branch that a copy was cut from only under an open proposal of ours", async () => {
    const { repo, vcs, refusal } = fresh();
    await vcs("commit", change());
    const request = { ...(await copyOf(vcs)).work({ b: "b" }), cloned_from: branch, advance: true };
    assert.equal(await refusal("publish", request), "409 CLONED_BRANCH");
    repo.openPull(bot, { branch });
    assert.equal((await vcs("publish", request)).changed, true);
  });

  it("refuses what is too large", async () => {
    const { repo, refusal } = fresh();
    const bundle = Buffer.alloc(64 * 2 ** 20 + 1).toString("base64");
    const base_revision = repo.tip("main");
    assert.equal(
      await refusal("publish", { branch, base_revision, bundle }),
      "413 BUNDLE_TOO_LARGE",
    );
    repo.sizeKiB = 256 * 1024 + 1;
    assert.equal(await refusal("clone"), "413 CLONE_TOO_LARGE");
  });

  it("commits contents, and nothing when they are there already", async () => {
    const { repo, vcs, refusal } = fresh({
      "old.yaml": "old\n",
      "dir/x": "x",
      l: { link: "/etc" },
    });
    const base_revision = repo.tip("main");
    const same = change("", { files: [{ path: "old.yaml", content: "old\n" }] });
    assert.deepEqual(await vcs("commit", same), { revision: null, changed: false, base: "main" });
    repo.push("main", { later: "1" });
    const files = [
      { path: 'a "b"/é.yaml', content: "done\nM 100644 inline x\r\n" },
      { path: "old.yaml", content: null },
    ];
    const request = change("", { files, base_revision, expected: null });
    const { revision } = await vcs("commit", request);
    assert.deepEqual(await vcs("commit", request), { revision, changed: false, base: "main" });
    assert.deepEqual(
      [...files.map(({ path }) => path), "later"].map((path) => repo.read(branch, path)),
      [files[0].content, undefined, undefined],
    );
    assert.equal(repo.log(branch)[0].author, bot);
    assert.equal(await refusal("commit", change("b", { expected: null })), "409 BRANCH_DIVERGED");
    for (const path of ["dir", "dir/x/y", "l", "l/passwd", "../x", "/x", "a/.GIT/config"]) {
      const bad = change("", { files: [{ path, content: "x" }] });
      assert.equal(await refusal("commit", bad), "400 INVALID_REQUEST", path);
    }
    repo.protect(branch);
    assert.equal(await refusal("commit", change("b")), "422 FORGE_REJECTED");
  });

  it("reads files at one commit, in pages, and says what it left out", async () => {
    const large = Object.fromEntries(times(3, (i) => [`c/${i}.yaml`, `${i}`.repeat(3 * 2 ** 20)]));
    const { repo, vcs, refusal } = fresh({
      ...large,
      "c/binary.yaml": Buffer.from([0xff, 0]),
      "c/huge.yaml": "x".repeat(4 * 2 ** 20 + 1),
      "c/link.yaml": { link: "/etc/passwd" },
      "c/notes.md": "",
      "cc/other.yaml": "other",
    });
    const ref = repo.tip("main");
    const pages = [];
    for await (const page of snapshotPages(vcs, { prefix: "c", suffixes: [".yaml"] })) {
      pages.push(page);
      repo.push("main", { "c/2.yaml": `${pages.length}` });
    }
    const read = pages.flatMap(({ files }) => files).map(({ path, content }) => [path, content]);
    assert.equal(pages.length, 2);
    assert.deepEqual(Object.fromEntries(read), large);
    assert.deepEqual(
      pages[1].skipped.map(({ reason }) => reason),
      ["binary", "too-large", "link"],
    );
    const chosen = await vcs("snapshot", { ref: repo.tip("main"), paths: ["c/2.yaml", "absent"] });
    assert.deepEqual(chosen.files, [{ path: "c/2.yaml", content: "2" }]);
    assert.deepEqual(await vcs("tree", { ref, prefix: "cc/" }), {
      revision: ref,
      paths: ["cc/other.yaml"],
    });
    for (const unknown of ["a".repeat(40), "no-branch"]) {
      assert.equal(await refusal("tree", { ref: unknown }), "404 FORGE_NOT_FOUND");
    }
  });

  it("deletes a branch only when it is spent", async () => {
    const { repo, vcs, refusal } = fresh();
    const revision = repo.push(branch, { a: "a" });
    const attempt = (rest?) => refusal("branch-delete", { branch, revision, ...rest });
    assert.equal(await attempt({ branch: "theirs" }), "409 BRANCH_NOT_OURS");
    assert.equal(await attempt(), "409 NOT_SPENT");
    const { number } = repo.openPull(bot, { branch });
    assert.equal(await attempt(), "409 OPEN_PROPOSAL");
    repo.squash("alice", number);
    repo.push("stacked", { b: "b" });
    const onto = repo.openPull("alice", { branch: "stacked", base: branch });
    assert.equal(await attempt(), "409 BRANCH_NOT_OURS");
    repo.close("alice", onto.number);
    let later;
    github.before(/receive-pack$/, () => {
      later = repo.push(branch, { c: "c" });
    });
    assert.equal(await attempt(), "409 BRANCH_MOVED");
    assert.equal(await attempt(), "409 BRANCH_MOVED");
    assert.equal(await attempt({ revision: later }), "409 NOT_SPENT");
    repo.close("alice", repo.openPull(bot, { branch }).number);
    assert.deepEqual(await vcs("branch-delete", { branch, revision: later }), { deleted: true });
    assert.deepEqual(await vcs("branch-delete", { branch, revision: later }), { deleted: false });
    assert.equal((await vcs("branch-view", { branch })).revision, null);
  });

  it("keeps a branch that somebody else proposed, or that a rule protects", async () => {
    const { repo, refusal } = fresh();
    const revision = repo.push(branch, { a: "a" });
    repo.close("alice", repo.openPull(bot, { branch }).number);
    repo.protect(branch);
    assert.equal(await refusal("branch-delete", { branch, revision }), "409 DELETE_REFUSED");
    repo.close("alice", repo.openPull("alice", { branch }).number);
    assert.equal(await refusal("branch-delete", { branch, revision }), "409 BRANCH_NOT_OURS");
  });

  it("keeps the token out of git's arguments and files, and ignores the user's settings", async () => {
    const { vcs } = fresh();
    const folder = await scratchFolder(defer);
    const { PATH } = process.env;
    const spy = `#!/bin/sh\nPATH='${PATH}'\necho "$*" >>${folder}/seen\ngit "$@"\ncode=$?
      find "$GIT_DIR" -type f -exec cat {} + >>${folder}/seen\nexit $code`;
    writeFileSync(join(folder, "git"), spy, { mode: 0o755 });
    writeFileSync(join(folder, "config"), "[broken");
    const before = process.env;
    process.env = {
      ...before,
      PATH: `${folder}:${PATH}`,
      GIT_CONFIG_GLOBAL: join(folder, "config"),
    };
    await vcs("commit", change()).finally(() => {
      process.env = before;
    });
    const seen = readFileSync(join(folder, "seen"), "latin1");
    assert.match(seen, /push --porcelain/);
    for (const secret of [github.token, btoa(`x-access-token:${github.token}`)]) {
      assert.ok(!seen.includes(secret));
    }
  });

  it("ends git's connection when the caller hangs up", async () => {
    const { repo, vcs } = fresh();
    const hangUp = new AbortController();
    const closed = new Promise((resolve) =>
      github.after(/upload-pack$/, (response) => {
        hangUp.abort();
        return once(response, "close").then(resolve);
      }),
    );
    const call = stack.host.runtime.ownApi("fleetlog:test", ["vcs"]);
    await assert.rejects(
      call("/v1/vcs/tree", { body: { repository: repo.name }, signal: hangUp.signal }),
    );
    await closed;
    assert.deepEqual((await vcs("tree")).paths, ["README.md"]);
  });

  it("names git's failures, without the token, and recovers from them", async () => {
    const { ask, vcs } = fresh();
    for (const [status, error] of [
      [401, "FORGE_UNAUTHENTICATED"],
      [403, "FORGE_FORBIDDEN"],
      [404, "FORGE_NOT_FOUND"],
      [429, "FORGE_RATE_LIMITED"],
      [503, "FORGE_UNAVAILABLE"],
    ]) {
      const end = github.fail(/info\/refs$/, status, 9, { message: github.token });
      const { body } = await ask("tree");
      end();
      assert.equal(body.error, error, body.message);
      assert.ok(!body.message.includes(github.token));
    }
    assert.deepEqual((await vcs("tree")).paths, ["README.md"]);
  });
});
