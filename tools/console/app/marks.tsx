import { age, dateAndTime } from "./words.ts";

const tones = {
  good: ["resolved", "completed", "ok", "done", "clean"],
  warn: ["mitigating", "input-required", "warn", "major", "held", "partial"],
  bad: ["open", "failed", "rejected", "fail", "critical"],
  busy: ["working", "submitted"],
};

export function Pill({ word }: { word: string }) {
  const [tone = ""] = Object.entries(tones).find(([, words]) => words.includes(word)) ?? [];
  return <span class={`pill ${tone}`}>{word}</span>;
}

export function Liveness({ live }: { live: boolean }) {
  return (
    <span class={`liveness ${live ? "good" : "warn"}`} role="status">
      {live ? "Live" : "Reconnecting…"}
    </span>
  );
}

export function Age({ time }: { time: string | null | undefined }) {
  return time ? (
    <time dateTime={time} title={dateAndTime(time)}>
      {age(time)}
    </time>
  ) : null;
}
