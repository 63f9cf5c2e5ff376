import assert from "node:assert/strict";
import { createRequire } from "node:module";
import * as fc from "fast-check";
import { GithubInput } from "../../../schemas/forge.ts";
import { webhookDelivered } from "../../../schemas/github.ts";
import { BranchName } from "../../../schemas/repositories.ts";
import { VcsVariables } from "../../../schemas/variables/vcs.ts";
import { pollsKind } from "../../../services/github/poll-state.ts";
import { githubInputOf } from "../../../services/runtime/github-inputs.ts";
import { git } from "../../support/github/git.ts";

const examples = createRequire(import.meta.url)("@octokit/webhooks-examples");
const inputOf = (event, payload) =>
  githubInputOf({ type: webhookDelivered, data: { event, payload } });
const kinds = {
  issues: "issue",
  pull_request: "proposal",
  issue_comment: "conversation",
  pull_request_review_comment: "inline",
  pull_request_review: "review",
};

describe("GitHub's inputs", () => {
  it("reads GitHub's own example payloads", () => {
    for (const { name, examples: payloads } of examples) {
      for (const payload of payloads) {
        const input = inputOf(name, payload);
        const silent =
          /^(deleted|dismissed|transferred)$/.test(payload.action) ||
          (payload.review && !payload.review.body) ||
          // GitHub's examples of pinning leave out the issue's state.
          (payload.issue && !payload.issue.state && name === "issues");
        const kind = input && (GithubInput.parse(input).comment?.kind ?? input.kind);
        assert.equal(kind, silent ? undefined : kinds[name], `${name} ${payload.action}`);
      }
    }
  });

  it("passes over any other payload", async () => {
    const event = fc.constantFrom(...Object.keys(kinds), "constructor");
    await fc.assert(fc.property(event, fc.jsonValue(), (name, payload) => !inputOf(name, payload)));
  });

  it("reads the list of repositories, and names what is wrong with it", async () => {
    const parse = (text) => VcsVariables.shape.FLEETLOG_REPOSITORIES.safeParse(text);
    assert.deepEqual(parse(" a/b,\r\nc/d.e@release/1@x, ").data, [
      { repository: "a/b" },
      { repository: "c/d.e", base: "release/1@x" },
    ]);
    for (const bad of ["a", "a/..", "a/b@", "a/b,A/B", "https://github.com/a/b"]) {
      assert.equal(parse(bad).success, false, bad);
    }
    await fc.assert(fc.property(fc.string(), (text) => void parse(text)));
  });

  it("takes no branch name that git refuses", async () => {
    const unit = fc.constantFrom("a", "b", "/", ".", "@", "{", "-", ".lock", "é", "~");
    const names = fc
      .string({ unit, maxLength: 5 })
      .filter((name) => BranchName.safeParse(name).success);
    const check = (name) => void git(".", ["check-ref-format", `refs/heads/${name}`]);
    await fc.assert(fc.property(names, check), { numRuns: 40 });
  });
});

describe("the lease on polling", () => {
  const at = (seconds) => new Date(seconds * 1000).toISOString();
  const run = (...steps) => {
    const state = pollsKind.initial();
    return steps.map(([seconds, command]) => {
      const { facts, result } = pollsKind.decide(state, command, at(seconds));
      for (const fact of facts) pollsKind.evolve(state, fact);
      return [result, facts.length];
    });
  };
  const lead = (holder, forMs = 100_000) => ({ lead: holder, forMs });

  it("is one replica's until it runs out or is given up, and is seldom written", () => {
    assert.deepEqual(
      run(
        [0, lead("a")],
        [10, lead("a")],
        [20, lead("b")],
        [60, lead("a")],
        [159, lead("b")],
        [160, lead("b")],
        [161, lead("a", 0)],
        [162, lead("b", 0)],
        [162, lead("a")],
      ),
      [
        [true, 1],
        [true, 0],
        [false, 0],
        [true, 1],
        [false, 0],
        [true, 1],
        [false, 0],
        [true, 1],
        [true, 1],
      ],
    );
  });

  it("moves a cursor only from where it is", () => {
    const move = (from, to) => [
      0,
      { advance: "a/b", from: from && { threads: from }, to: { threads: to } },
    ];
    assert.deepEqual(run(move(undefined, "1"), move("1", "1"), move("1", "3"), move("1", "2")), [
      [true, 1],
      [true, 0],
      [true, 1],
      [false, 0],
    ]);
  });
});
