import { once } from "node:events";
import type { Check } from "../../schemas/doctor.ts";
import { messageOf } from "../../schemas/errors.ts";
import { redactText } from "./redaction.ts";

export const patienceMs = { usual: 8000, live: 30_000 };

/** Something that `fleetlog doctor` looks at. */
export interface Examination {
  /** Unique in the installation, such as `chat slack`. */
  name: string;
  /** Only for `doctor --live`: it costs money, or leaves a trace outside. */
  live?: boolean;
  /** What to do if `run` throws. */
  fix: string;
  /** Text says what was found in order. For a warning, or several findings, give whole checks. */
  run(signal: AbortSignal): Promise<string | Check[]>;
}

/** The checks of one process. */
export class Doctor {
  readonly #examinations: Examination[] = [];

  add(...examinations: Examination[]): void {
    this.#examinations.push(...examinations);
  }

  async examine({ live }: { live: boolean }): Promise<Check[]> {
    const wanted = this.#examinations.filter((one) => live || !one.live);
    const found = (await Promise.all(wanted.map(examine))).flat();
    // An error from outside may quote the credential that it refused.
    return found.map((check) => ({ ...check, detail: redactText(check.detail) }));
  }
}

async function examine({ name, live, fix, run }: Examination): Promise<Check[]> {
  const timeoutMs = live ? patienceMs.live : patienceMs.usual;
  const signal = AbortSignal.timeout(timeoutMs);
  const overdue = once(signal, "abort").then(() => {
    throw new Error(`no answer within ${timeoutMs / 1000} s`);
  });
  try {
    const found = await Promise.race([overdue, (async () => run(signal))()]);
    return typeof found === "string" ? [{ name, status: "ok", detail: found }] : found;
  } catch (error) {
    return [{ name, status: "fail", detail: messageOf(error), fix }];
  }
}
