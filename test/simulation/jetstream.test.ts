import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { AckPolicy, createInbox, DeliverPolicy, headers, nanos } from "nats";
import { connectTo } from "../../streams/connection.ts";
import { cleanup, testNats } from "../support/servers.ts";
import { inWorld } from "./ambient.ts";
import { Network } from "./network.ts";
import { World } from "./world.ts";

/** Makes each kind of call that fleetlog does, and gives all that it goes by in the answers. */
async function transcript(url: string) {
  const connection = await connectTo({ url });
  const client = connection.jetstream({ timeout: 20_000 });
  const { streams, consumers } = await connection.jetstreamManager({ timeout: 20_000 });
  const said = [];
  const note = async (what, call, pick = (answer) => answer) =>
    said.push([what, await call.then(pick, (error) => error.api_error?.err_code ?? error.code)]);
  const publish = (subject, lastSubjectSequence?) => {
    const header = headers();
    header.set("Id", `é${said.length}`);
    const options = { headers: header, expect: { lastSubjectSequence } };
    return note(`publish ${subject}`, client.publish(subject, "é\r\n", options), ({ seq }) => seq);
  };
  const content = (message) => [message.subject, message.string(), message.header.get("Id")];
  const get = (request, stream = "LOG") =>
    note("get", streams.getMessage(stream, request), (one) => [one.seq, ...content(one)]);
  const info = () =>
    note("info", streams.info("LOG"), ({ state }) => [
      state.first_seq,
      state.last_seq,
      state.messages,
    ]);
  const add = (name, config) =>
    note(
      "add",
      streams.add({ name, subjects: [`${name.toLowerCase()}.>`], ...config }),
      () => name,
    );

  /** Until the batch is full or a status ends it. `meanwhile` runs once it has been asked for. */
  async function pull(name, batch, expiresMs, meanwhile?) {
    const replies = connection.subscribe(createInbox());
    const request = JSON.stringify({ batch, expires: nanos(expiresMs) });
    const reply = replies.getSubject();
    connection.publish(`$JS.API.CONSUMER.MSG.NEXT.LOG.${name}`, request, { reply });
    await meanwhile?.();
    let left = batch;
    for await (const message of replies) {
      const { subject, reply, headers } = message;
      if (!reply) return void said.push([headers.code, headers.get("Nats-Pending-Messages")]);
      said.push([subject, message.string(), headers.get("Id"), reply.split(".").toSpliced(7, 1)]);
      if (--left === 0) return message;
    }
  }

  await info();
  for (const id of ["one", "one", "two"]) await add("LOG", { metadata: { id } });
  await info();
  await publish("nowhere");
  for (const expected of [1, 0, 0]) await publish("log.a", expected);
  await publish("log.b.c");
  for (const expected of [2, 1, 1, undefined]) await publish("log.a", expected);
  for (const last_by_subj of ["log.a", "log.*", "log.*.c", "log.none"]) await get({ last_by_subj });
  for (const seq of [2, 9]) await get({ seq });

  const consume = (name, config) =>
    note("consumer", consumers.add("LOG", { name, ...config }), ({ num_pending }) => num_pending);
  const reading = { ack_policy: AckPolicy.None, deliver_policy: DeliverPolicy.StartSequence };
  await consume("tail", {
    ...reading,
    opt_start_seq: 2,
    filter_subject: "log.*",
    inactive_threshold: nanos(60_000),
  });
  await pull("tail", 1, 20_000);
  await pull("tail", 2, 20_000, () => publish("log.d"));
  await pull("tail", 10, 100);
  for (const _ of [1, 2]) await note("delete", consumers.delete("LOG", "tail"));

  const durable = {
    durable_name: "reactor",
    deliver_policy: DeliverPolicy.New,
    ack_policy: AckPolicy.Explicit,
    ack_wait: nanos(300),
    max_ack_pending: 1,
  };
  await consume("reactor", durable);
  for (const subject of ["log.e", "log.f"]) await publish(subject);
  await consume("reactor", durable);
  await pull("reactor", 1, 20_000);
  // The second waits behind the first, which comes again, and a late ack still counts.
  const again = await pull("reactor", 1, 20_000);
  await sleep(400);
  again.respond();
  while ((await consumers.info("LOG", "reactor")).num_ack_pending > 0) await sleep(10);
  await pull("reactor", 1, 20_000);

  for (const request of [
    { filter: "log.*", seq: 4 },
    { filter: "log.b.c" },
    { filter: "log.*", seq: 1 },
  ]) {
    await note("purge", streams.purge("LOG", request), ({ purged }) => purged);
    await info();
  }
  await publish("log.a", 0);
  await add("INDEX", { max_msgs_per_subject: 1 });
  for (const _ of [1, 2]) await publish("index.a");
  for (const seq of [1, 2]) await get({ seq }, "INDEX");
  await connection.close();
  return said;
}

describe("the simulated JetStream", () => {
  const defer = cleanup();

  it("answers as nats-server does", async () => {
    const simulated = await inWorld(new Network(new World(1)), [], () =>
      transcript("nats://127.0.0.1:4222"),
    );
    assert.deepEqual(simulated, await transcript((await testNats(defer)).url));
  });
});
