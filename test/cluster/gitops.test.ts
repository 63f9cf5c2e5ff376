import assert from "node:assert/strict";
import { freePort } from "../../tools/dev/folder.ts";
import { Launched } from "../../tools/dev/launch.ts";
import { eventually } from "../support/eventually.ts";
import { startGitops } from "../support/gitops.ts";
import { cleanup } from "../support/servers.ts";
import { plan } from "../support/specification.ts";

describe("gitops in a process of its own, killed once GitHub has acted", () => {
  const defer = cleanup(after);
  let rig;
  let served;
  let start;

  /** Resolves once the next process is ready. The first never hears GitHub's reply. */
  const killedAt = (pattern) =>
    new Promise((restarted) => {
      rig.github.after(pattern, () => served.stop("SIGKILL").then(() => restarted(start())));
    });

  before(async () => {
    const port = await freePort();
    rig = await startGitops(defer, {
      services: ["github", "gateway"],
      env: { FLEETLOG_SERVICE_URL: `http://127.0.0.1:${port}` },
    });
    const env = { ...rig.stack.environment, FLEETLOG_SERVICE_URL: rig.stack.url };
    start = () => {
      served = new Launched(["serve", "gitops", "broker", "--port", `${port}`], { env });
      return served.ready();
    };
    defer(() => served.stop("SIGKILL"));
    await start();
    await rig.stack.addIncidents();
    rig.github.sendWebhooksTo(rig.stack.url);
  });

  it("opens one pull request, and tells it of a plan that moved before the repeat", async () => {
    const diagnoser = rig.stack.as("diagnoser");
    await diagnoser.write("incidents/a", plan("restart"));
    const cited = { record: "incidents/a", based_on: ["planned_action@1"] };
    const request = { ...cited, revision: rig.repo.tip("main") };
    for (const step of [/receive-pack$/, /POST .*pulls$/]) {
      const restarted = killedAt(step);
      assert.equal((await rig.submit("crash", request)).status, 503);
      await restarted;
    }
    await diagnoser.write("incidents/a", plan("fail over", 1));
    const [pull] = rig.pullsOn("crash");
    await rig.saidOnce(pull);
    const { body } = await rig.submit("crash", { revision: request.revision });
    assert.deepEqual([body.number, body.opened, body.pushed], [pull.number, false, false]);
    assert.deepEqual([rig.repo.pulls.length, rig.repo.log(`main..${pull.branch}`).length], [1, 1]);
  });

  it("answers once", async () => {
    const pull = await rig.open("answer");
    const worker = rig.worker();
    rig.repo.comment("alice", pull.number, "/agent why?");
    const restarted = killedAt(new RegExp(`POST .*/${pull.number}/comments$`));
    (await worker.next()).finish("Because.");
    await restarted;
    const isAnswer = ({ type }) => type === "fleetlog.review.answered.v1";
    const answers = () => rig.events("decisions.reviews.0", isAnswer);
    // The dead process's lease has to run out first.
    await eventually(async () => assert.equal((await answers()).length, 1), 90_000);
    assert.deepEqual([rig.said(pull).length, worker.jobs], [1, []]);
  });
});
