import { RequestStrategy } from "nats";
import { z } from "zod";
import { messageOf } from "../schemas/errors.ts";
import { type Access, connectTo } from "./connection.ts";

const patienceMs = 1000;

/** Ways to learn a server's settings, which it does not tell an ordinary client. */
export interface Monitoring {
  monitorUrls?: readonly string[];
  /** NATS's URL, with a user of the system account. */
  systemUrl?: string;
}

const Varz = z.object({
  server_name: z.string(),
  version: z.string(),
  jetstream: z.object({
    // Absent on a server that stores nothing.
    config: z.object({ sync_always: z.boolean().optional(), max_storage: z.number() }).optional(),
    stats: z.object({ storage: z.number(), reserved_storage: z.number() }).optional(),
  }),
});
export type Varz = z.infer<typeof Varz>;

/** What a server says of itself, or why it could not be asked. */
export type ServerReport = Varz | Error;

export async function reportsOf(options: Access & Monitoring): Promise<ServerReport[]> {
  const { monitorUrls = [], systemUrl, tls } = options;
  const failed = (source: string) => (error: Error) => [
    new Error(`${source}: ${messageOf(error.cause ?? error)}`),
  ];
  const reports = await Promise.all([
    ...monitorUrls.map((url) => fromMonitor(url).catch(failed(new URL(url).origin))),
    systemUrl ? fromSystemAccount({ url: systemUrl, tls }).catch(failed("the system account")) : [],
  ]);
  return reports.flat();
}

async function fromMonitor(url: string): Promise<Varz[]> {
  const signal = AbortSignal.timeout(patienceMs);
  const response = await fetch(`${url.replace(/\/+$/, "")}/varz`, { signal });
  const { data } = Varz.safeParse(await response.json().catch(() => undefined));
  if (!data) throw new Error(`/varz answered ${response.status}, and not as nats-server does`);
  return [data];
}

async function fromSystemAccount(access: Access): Promise<Varz[]> {
  const connection = await connectTo(access);
  try {
    const replies = await connection.requestMany("$SYS.REQ.SERVER.PING.VARZ", "", {
      strategy: connection.info?.cluster ? RequestStrategy.JitterTimer : RequestStrategy.Count,
      maxMessages: 1,
      maxWait: patienceMs,
    });
    const found: Varz[] = [];
    for await (const reply of replies) found.push(Varz.parse(reply.json<{ data: unknown }>().data));
    if (found.length === 0) throw new Error("no server answered; is the user in that account?");
    return found;
  } finally {
    await connection.close();
  }
}
