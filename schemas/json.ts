import { z } from "zod";

export const maxValueDepth = 64;

/** Why a parsed JSON value could not be stored exactly as it was written, if so. */
function whyNotStorable(value: unknown, depth: number): string | undefined {
  if (typeof value === "number") {
    const size = Math.abs(value);
    // From 1e21 up a number prints with an exponent, and nobody takes its digits to be exact.
    const rounded = size > Number.MAX_SAFE_INTEGER && (size < 1e21 || !Number.isFinite(size));
    return rounded ? "a number this large would be rounded; send it as a string" : undefined;
  }
  if (typeof value !== "object" || value === null) return undefined;
  if (depth >= maxValueDepth) return `nested more than ${maxValueDepth} deep`;
  for (const child of Object.values(value)) {
    const reason = whyNotStorable(child, depth + 1);
    if (reason) return reason;
  }
  return undefined;
}

/** Any JSON value, passed through untouched: copying it would lose a key named `__proto__`. */
export const JsonValue = z.unknown().check((context) => {
  const message = context.value === undefined ? "required" : whyNotStorable(context.value, 0);
  if (message) context.issues.push({ code: "custom", message, input: context.value });
});

/** A property by a name that users chose, which may well be `constructor`. */
export function own<V>(object: Readonly<Record<string, V>> | undefined, name: string) {
  return object && Object.hasOwn(object, name) ? object[name] : undefined;
}
