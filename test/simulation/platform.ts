import type { Adapter, Outbound } from "../../services/gateway/adapter.ts";
import { EffectFailure } from "../../streams/index.ts";
import type { Process, World } from "./world.ts";

export interface Post extends Outbound {
  by: Process;
  /** When the adapter was called, and when the platform showed it. */
  begunAtMs: number;
  shownAtMs: number;
}

/**
 * A chat platform and its adapter. One kind drops a key that it has seen, as Google Chat does. The
 * other shows whatever it is sent, as Slack does, so its adapter looks first.
 */
export class Platform implements Adapter {
  readonly platform = "slack";
  readonly maxLength = 40;
  readonly paceMs = 20;
  readonly shown: Post[] = [];
  readonly knowsKeys: boolean;

  constructor(private readonly world: World) {
    this.knowsKeys = world.random() < 0.25;
  }

  inert(text: string): string {
    return text;
  }

  async post(message: Outbound) {
    const { world } = this;
    const post = { ...message, by: world.current, begunAtMs: world.nowMs };
    const isShown = () => this.shown.some(({ key }) => key === message.key);
    if (message.repeated) world.count("repeated effect");
    if (message.repeated && !this.knowsKeys && (await this.#request(isShown))) return {};
    await this.#request(() => {
      if (world.strikes("rate limit")) throw new EffectFailure("429", { afterMs: 300 });
      world.note(`${post.by.name} posts ${post.key}`);
      if (!this.knowsKeys || !isShown()) this.shown.push({ ...post, shownAtMs: world.nowMs });
      if (world.strikes("lost post ack")) throw new Error("socket hang up");
    });
    return {};
  }

  #request<T>(work: () => T): Promise<T> {
    const { world } = this;
    const travel = () => world.sleep(world.between(5, 60));
    return world.call(world.outside, () => travel().then(work).finally(travel));
  }
}
