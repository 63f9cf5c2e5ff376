import assert from "node:assert/strict";
import { getEventListeners, once } from "node:events";
import { Deadline } from "../../../services/runtime/deadline.ts";

describe("a deadline", () => {
  it("does not fire at once for being further off than a timer can count", async () => {
    using far = new Deadline(30 * 86_400_000);
    using near = new Deadline(2);
    await once(near.signal, "abort");
    assert.equal(far.signal.aborted, false);
  });

  it("leaves nothing on the signal that it follows", () => {
    const { signal } = new AbortController();
    new Deadline(1000, signal)[Symbol.dispose]();
    assert.deepEqual(getEventListeners(signal, "abort"), []);
  });
});
