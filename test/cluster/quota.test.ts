import assert from "node:assert/strict";
import { Appender, inspectStore, Log } from "../../streams/index.ts";
import { copiesOf } from "../../tools/chaos/servers.ts";
import { natsBinary } from "../../tools/dev/nats-binary.ts";
import { startNatsCluster } from "../../tools/dev/nats-cluster.ts";
import { eventually } from "../support/eventually.ts";
import { cleanup, logger, scratchFolder } from "../support/servers.ts";

describe("the quota of a stream with three copies", () => {
  const defer = cleanup(after);
  let nats;
  let log;
  let serial = 0;

  function logWith(quotaBytes) {
    const opened = new Log(
      { url: nats.url, replicas: 3, streams: { CHAT: { quotaBytes } } },
      logger,
    );
    defer(() => opened.close());
    return opened;
  }
  const append = (bytes) =>
    new Appender(log, "CHAT").append("chat.test", {
      ...{ id: `${++serial}`, source: "test", type: "test", actor: "test" },
      data: "x".repeat(bytes),
    });

  before(async () => {
    nats = await startNatsCluster(await natsBinary(console.log), await scratchFolder(defer), defer);
    log = logWith(100_000);
    await log.nextSession(AbortSignal.timeout(60_000));
  });

  it("leaves the copies the same when it is reached and raised, and a node is killed", async () => {
    await append(90_000);
    for (let count = 0; count < 3; count++)
      await assert.rejects(append(20_000), { code: "LOG_FULL" });
    await log.close();
    log = logWith(1_000_000);
    await log.nextSession(AbortSignal.timeout(60_000));
    const { leader } = await inspectStore(log, "CHAT");
    const { daemon } = nats.nodes.find(({ name }) => name !== leader);
    await daemon.stop("SIGKILL");
    await daemon.start();
    for (let count = 0; count < 3; count++) await eventually(() => append(10));
    await eventually(async () => {
      const [first, ...others] = await copiesOf(nats.systemUrl);
      assert.deepEqual(others, [first, first]);
    });
  });
});
