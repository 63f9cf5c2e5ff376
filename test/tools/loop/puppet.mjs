// An agent that does as standard input says. puppet.py is its twin.
import { createInterface } from "node:readline";
import { Agent, Client, run, runOnce } from "../../../dist/tools/client/index.js";

const { url, token, reads, writes, once, ...options } = JSON.parse(process.argv[2]);
const say = (message) => console.log(JSON.stringify(message));
const waiting = new Map();
createInterface(process.stdin).on("line", (line) => {
  const order = JSON.parse(line);
  waiting.get(order.call)(order);
});

async function decide(fields, { record, key, signal, checkpoint }) {
  const call = waiting.size;
  signal.addEventListener("abort", () => say({ aborted: call }));
  for (let report = { call, record: record.record, fields, key }; ; report = { saved: call }) {
    const order = await new Promise((resolve) => {
      waiting.set(call, resolve);
      say(report);
    });
    if (order.fail) throw new Error(order.fail);
    if (order.writes) return order.writes;
    await checkpoint(order.checkpoint);
  }
}

const agent = new Agent({ decide, reads, writes });
const client = new Client(url, { token });
if (once) say({ outcome: await runOnce(agent, client, once, options) });
else await run(agent, client, { ...options, onError: (error) => say({ error: error.message }) });
process.exit();
