import { indexStore, maxCommitBytes, subjectToken } from "./definitions.ts";
import { notStored } from "./failures.ts";
import type { Log } from "./log.ts";
import { getMessage } from "./lookups.ts";
import { loadPayload, storePayload } from "./payloads.ts";

/** An index in JetStream, for what an aggregate must remember but need not keep in memory. */
export class Shelf<Value> {
  constructor(
    private readonly log: Log,
    private readonly name: string,
  ) {}

  async put(key: readonly string[], value: Value): Promise<void> {
    const json = JSON.stringify(value);
    const body =
      Buffer.byteLength(json) > maxCommitBytes - 16
        ? JSON.stringify({ dataref: await storePayload(this.log, json) })
        : `{"data":${json}}`;
    await this.log.session.client.publish(this.#subject(key), body).catch((error) => {
      throw notStored(`stream ${indexStore.name}`, error);
    });
  }

  async get(key: readonly string[]): Promise<Value | undefined> {
    const request = { last_by_subj: this.#subject(key) };
    const message = await getMessage(this.log, indexStore.name, request);
    const entry: { data?: Value; dataref?: string } | undefined =
      message && JSON.parse(message.data.toString());
    return entry?.dataref ? ((await loadPayload(this.log, entry.dataref)) as Value) : entry?.data;
  }

  #subject(key: readonly string[]): string {
    return [indexStore.prefix, this.name, ...key.map(subjectToken)].join(".");
  }
}
