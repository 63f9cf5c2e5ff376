/** `CLASS/ID` as part of a URL's path. */
export function recordPath(record: string): string {
  const parts = record.split("/");
  if (parts.length !== 2 || parts.some((part) => /^\.*$/.test(part))) {
    throw new Error(`expected CLASS/ID, such as incidents/inc-4471, not ${record}`);
  }
  return parts.map(encodeURIComponent).join("/");
}
