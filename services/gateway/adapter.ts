import type { Logger } from "pino";
import type { Address, ChatPlatform } from "../../schemas/chat.ts";
import type { Layout, Reaction } from "../../schemas/structured.ts";

export interface Inbound {
  /** The same for every delivery of one message, and for every click on one question. */
  id: string;
  address: Address;
  sender: string;
  text: string;
  /** The message, to put reactions on. */
  ref?: string;
  /** A direct message, a mention or a click. Anything else counts only in a session's thread. */
  addressed: boolean;
  /** The platform will not bring it again. */
  lastChance: boolean;
}

export interface Outbound {
  /** The same for every attempt, and for no other post. */
  key: string;
  address: Address;
  /** Already made inert, and within the platform's limit. */
  text: string;
  layout?: Layout;
  /** An earlier attempt may have got through. */
  repeated: boolean;
  /** Give the thread that this post starts. */
  startsThread?: boolean;
}

export interface Posted {
  thread?: string;
  /** For a layout: whether the platform took it. Absent where there are none. */
  laidOut?: boolean;
}

/** One chat platform. A failure that says how long to wait, or not to, is an `EffectFailure`. */
export interface Adapter {
  platform: ChatPlatform;
  /** The most of one post, in UTF-16 units of inert text; and the least time between two. */
  maxLength: number;
  paceMs: number;
  /** A thread is a channel of its own, with its own pace. */
  threadsAreChannels?: true;
  /** The longest back-off between attempts to connect. Default: 10 s. */
  maxPauseMs?: number;
  /** A round trip with its credentials that posts nothing. Says what it found. */
  check(): Promise<string>;
  /** Text that can mention nobody. */
  inert(text: string): string;
  /** Acknowledges a message only once `take` has resolved. Ends when `signal` fires. */
  listen(
    take: (message: Inbound) => Promise<void>,
    signal: AbortSignal,
    setUp: (up: boolean) => void,
  ): Promise<void>;
  post(message: Outbound): Promise<Posted>;
  react?(address: Address, ref: string, from: Reaction, to: Reaction): Promise<void>;
}

export interface AdapterContext {
  logger: Logger;
  onPull?(outcome: "events" | "empty" | "failed", events: number): void;
}

export function conversationOf({ platform, channel, thread }: Address): string {
  return `${platform}:${channel}${thread ? `/${thread.split("/").at(-1)}` : ""}`;
}

/** By reaction: Slack's name for the emoji, and the emoji. */
export const emoji: Record<Exclude<Reaction, "">, [name: string, character: string]> = {
  question: ["eyes", "👀"],
  investigate: ["mag", "🔍"],
  fleet: ["globe_with_meridians", "🌐"],
  upgrade: ["arrow_up", "⬆️"],
  cost: ["moneybag", "💰"],
  security: ["lock", "🔒"],
  change: ["wrench", "🔧"],
  board: ["clipboard", "📋"],
  incident: ["rotating_light", "🚨"],
  blocked: ["double_vertical_bar", "⏸️"],
  failed: ["x", "❌"],
};

/** Pieces within the limit, broken at a line or a word where one is near, and never in a character. */
export function split(text: string, maxLength: number): string[] {
  const pieces: string[] = [];
  for (let at = 0; at < text.length;) {
    let piece = text.slice(at, at + maxLength);
    if (at + maxLength < text.length) {
      const gap = [piece.lastIndexOf("\n"), piece.lastIndexOf(" ")].find(
        (index) => index >= maxLength / 2,
      );
      // Nor in an entity, by which Slack's text is made inert.
      piece =
        gap === undefined
          ? piece.replace(/[\ud800-\udbff]$|&[a-z]{0,3}$/, "")
          : piece.slice(0, gap + 1);
    }
    pieces.push(piece);
    at += piece.length;
  }
  return pieces;
}
