/** Only a key loses its prefix, and its name has no colon, so no two actors look alike. */
export function actorName(identity: string | null): string {
  return identity?.replace(/^apikey:/, "") ?? "somebody";
}

export function textOf(value: unknown, indent?: number): string {
  return typeof value === "string" ? value : (JSON.stringify(value, null, indent) ?? "");
}

export function clipped(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length - 1).replace(/\p{Cs}$/u, "")}…` : text;
}

/** For use inside a sentence of ours, whose direction it must not be able to turn round. */
export function quoted(value: unknown): string {
  return `“${clipped(textOf(value), 120).replace(/\p{Bidi_Control}/gu, "\ufffd")}”`;
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** In UTC, as the commands and the SQL views have it. */
export function dateAndTime(time: string): string {
  return `${new Date(time).toISOString().slice(0, -1).replace("T", " ")} UTC`;
}

export function clock(time: string): string {
  return new Date(time).toISOString().slice(11, 19);
}

const units = [
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["min", 60_000],
  ["s", 1000],
] as const;

export function span(from: string, to: string): string {
  const ms = Math.max(0, Date.parse(to) - Date.parse(from));
  const [unit, size] = units.find(([, size]) => ms >= size) ?? ["ms", 1];
  return `${Math.floor(ms / size)} ${unit}`;
}

export function age(time: string): string {
  const recent = Date.now() - Date.parse(time) < 60_000;
  return recent ? "just now" : `${span(time, new Date().toISOString())} ago`;
}
