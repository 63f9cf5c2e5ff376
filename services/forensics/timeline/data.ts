// A timeline shows whatever the log holds, including types that it has never heard of and data
// that does not fit its type. So data is read by these, which never throw.

export function at(data: unknown, ...path: string[]): unknown {
  let value = data;
  for (const key of path) value = (value as Record<string, unknown> | null | undefined)?.[key];
  return value;
}

/** Empty for what is not there, and JSON for what is not text. */
export function textAt(data: unknown, ...path: string[]): string {
  const value = at(data, ...path);
  if (value === undefined || value === null) return "";
  return typeof value === "string" ? value : JSON.stringify(value, inKeyOrder);
}

export function listAt(data: unknown, ...path: string[]): unknown[] {
  const value = at(data, ...path);
  return Array.isArray(value) ? value : [];
}

/** Postgres reorders keys, and a file does not. */
function inKeyOrder(_key: string, value: unknown): unknown {
  if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}
