import { messageOf, parseOrThrow } from "../../schemas/errors.ts";
import { Duration, durationMs } from "../../schemas/time.ts";
import { askCommand } from "../sidecar/command.ts";
import { askHttp } from "../sidecar/http.ts";
import type { Ask } from "../sidecar/protocol.ts";
import { runSidecar } from "../sidecar/sidecar.ts";
import { note, plain } from "./output.ts";
import { type Common, connect, stopSignal } from "./program.ts";
import { filtersOf } from "./record-reads.ts";

export interface SidecarFlags extends Common {
  reads: string[];
  writes?: string[];
  filter?: string[];
  claim?: string;
  lease?: number;
  concurrency?: number;
  timeout: string;
  a2a?: string;
  http?: string;
}

async function askOf(command: string[], { a2a, http }: SidecarFlags): Promise<Ask> {
  if ([a2a, http, command[0]].filter(Boolean).length !== 1) {
    throw new Error("name the agent in one way: --a2a URL, --http URL, or -- COMMAND");
  }
  const target = a2a ?? http;
  if (target === undefined) return askCommand(command);
  const url = URL.parse(target);
  if (!url || !/^https?:$/.test(url.protocol))
    throw new Error(`expected an http(s) URL, not ${target}`);
  const token = process.env.FLEETLOG_AGENT_TOKEN;
  const headers: Record<string, string> = token ? { authorization: `Bearer ${token}` } : {};
  return a2a ? (await import("../sidecar/a2a.ts")).askA2a(url, headers) : askHttp(url, headers);
}

export async function sidecarCommand(className: string, command: string[], flags: SidecarFlags) {
  const signal = stopSignal();
  const options = {
    className,
    signal,
    reads: flags.reads,
    writes: flags.writes ?? [],
    filters: filtersOf(flags.filter),
    claimField: flags.claim,
    leaseSeconds: flags.lease,
    concurrency: flags.concurrency,
    timeoutMs: Math.min(durationMs(parseOrThrow(Duration, flags.timeout)), 2 ** 31 - 1),
    onError: (error: unknown, record: string) => note(`${record}: ${plain(messageOf(error))}`),
  };
  const ask = await askOf(command, flags);
  note(`Working ${className} whenever ${flags.reads.join(" or ")} changes`);
  await runSidecar(connect(flags), ask, options).catch((error) => {
    if (!signal.aborted) throw error;
  });
}
