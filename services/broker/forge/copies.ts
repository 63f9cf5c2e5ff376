import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { FleetlogError } from "../../../schemas/errors.ts";
import type { Admission } from "../admission.ts";
import type { Tokens } from "../tokens.ts";
import { Copy } from "./copy.ts";
import { Turns } from "./turns.ts";

/** A copy is never repacked, but made again. */
const copyLifeMs = 30 * 60_000;

/** The copies save fetching everything each time. Nothing is lost with one. */
export class Copies {
  readonly #kept = new Map<string, { folder: string; timer: NodeJS.Timeout }>();
  readonly #turns = new Turns();

  constructor(
    private readonly admission: Admission,
    private readonly tokens: Tokens,
  ) {}

  use<T>(repository: string, url: string, signal: AbortSignal, work: (copy: Copy) => Promise<T>) {
    const remote = {
      url,
      token: () => this.tokens.get(repository, signal),
      forget: () => this.tokens.forget(repository),
    };
    const run = async () => {
      const kept = this.#kept.get(repository);
      const copy = new Copy(kept?.folder ?? (await this.#newFolder(repository)), remote, signal);
      try {
        if (!kept) await copy.git.create();
        return await work(copy);
      } catch (error) {
        // A git that was cut short may have left locks, or half of a pack.
        const sound = error instanceof FleetlogError && [400, 404, 409].includes(error.status);
        if (!sound) await this.#discard(repository);
        throw error;
      }
    };
    return this.#turns.take(repository, () => this.admission.run(signal, run));
  }

  async stop(): Promise<void> {
    await Promise.all([...this.#kept.keys()].map((repository) => this.#retire(repository)));
  }

  async #newFolder(repository: string): Promise<string> {
    const folder = await mkdtemp(join(tmpdir(), "fleetlog-vcs-"));
    const timer = setTimeout(() => this.#retire(repository), copyLifeMs).unref();
    this.#kept.set(repository, { folder, timer });
    return folder;
  }

  #retire(repository: string): Promise<void> {
    return this.#turns.take(repository, () => this.#discard(repository));
  }

  async #discard(repository: string): Promise<void> {
    const kept = this.#kept.get(repository);
    if (!kept) return;
    this.#kept.delete(repository);
    clearTimeout(kept.timer);
    // What cannot be removed is left to whatever cleans the temporary folder.
    await rm(kept.folder, { recursive: true, force: true, maxRetries: 3 }).catch(() => {});
  }
}
