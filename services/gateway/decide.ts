import { unescape as decodeToken } from "node:querystring";
import {
  type Address,
  type Assignment,
  type ChatMessage,
  chatAdvanced,
  executorReported,
  type GatewayFact,
  messageHandled,
  messageReceived,
  Report,
  threadStarted,
} from "../../schemas/chat.ts";
import { isAfter } from "../../schemas/envelope.ts";
import { cursorIn, type Decision, type FedInput } from "../../streams/index.ts";
import type { Poll } from "../runtime/port.ts";
import { once, openSession, takeMessage } from "./messages.ts";
import { takeReport } from "./reports.ts";
import { type GatewayState, sessionAt } from "./state.ts";
import { brake, renew, start, supervise } from "./supervision.ts";
import { type Limits, Turn } from "./turn.ts";

/** Something to tell a channel unasked. */
export interface Announcement {
  key: string;
  conversation: string;
  address: Address;
  record?: string;
  text: string;
  /** True if it is only to start the thread, false if it needs one; otherwise it is said anyway. */
  opens?: boolean;
}

export type Order =
  | { logId: string; inputs: FedInput[] }
  | ({ start: string } & Poll)
  | { renew: string; run: number }
  | { supervise: { leasesAreFair: boolean } }
  | { pause: boolean; by: string; why?: string }
  | { announce: Announcement }
  | { threaded: string; thread: string; alias: string };

export type Command = { limits: Limits; order: Order };

export interface Result {
  facts: GatewayFact[];
  assignment?: Assignment;
}

export function decide(
  state: GatewayState,
  { limits, order }: Command,
  time: string,
): Decision<GatewayFact, Result> {
  const turn = new Turn(limits, state, time);
  const result: Result = { facts: turn.facts };
  if ("inputs" in order) takeInputs(turn, order.logId, order.inputs);
  else if ("start" in order) result.assignment = start(turn, order.start, order);
  else if ("renew" in order) renew(turn, order.renew, order.run);
  else if ("supervise" in order) supervise(turn, order.supervise);
  else if ("pause" in order) brake(turn, order);
  else if ("announce" in order) announce(turn, order.announce);
  else if (!state.sessions.get(order.threaded)?.address.thread) {
    turn.add({
      type: threadStarted,
      data: { conversation: order.threaded, thread: order.thread, alias: order.alias },
    });
  }
  return { facts: turn.facts, result };
}

function takeInputs(turn: Turn, logId: string, inputs: FedInput[]): void {
  const from = cursorIn(turn.state.cursor.get("CHAT"), logId);
  const fresh = inputs.filter(({ position }) => isAfter(position, from));
  for (const { input, subject } of fresh) {
    turn.cause = input;
    // An executor is who its subject says, which NATS can enforce, and cannot speak for a user.
    const [, inbox, name] = subject.split(".");
    if (inbox !== "executor") {
      if (input?.type === messageReceived)
        takeMessage(turn, input.id, input.actor, input.data as ChatMessage);
    } else if (input?.type === executorReported) {
      const { data } = Report.safeParse(input.data);
      if (data) takeReport(turn, input.id, executorOf(name ?? ""), data);
    }
  }
  turn.cause = undefined;
  const through = fresh.at(-1)?.position;
  if (through) turn.add({ type: chatAdvanced, data: { log_id: logId, through } });
}

function announce(
  turn: Turn,
  { key, conversation, address, record, text, opens }: Announcement,
): void {
  const open = sessionAt(turn.state, conversation, turn.time) !== undefined;
  if (!once(turn, key) || open === opens) return;
  turn.cause = { id: key };
  turn.add({ type: messageHandled, record, data: { key, as: "announcement" } });
  openSession(turn, conversation, address, record);
  turn.say({ conversation, platform: address.platform }, "notice", { text });
}

/** The gateway's own executors report under names that no worker can have. */
function executorOf(token: string): string {
  const name = decodeToken(token);
  return name.startsWith("_") ? name.slice(1) : `bus:${name}`;
}
