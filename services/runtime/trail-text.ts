import { redactText, secretMark } from "./redaction.ts";

// The trail leaves the cluster and nothing is decided from it, so it is redacted more widely than
// the log's inputs: a name alone is enough, whatever the value looks like.

const secretWords =
  /(?:^|_)(?:password|passwd|secret|token|api_?key|private_key|auth|authorization|credentials?)(?:_|$)/;

/** By whole words: `accessToken` is one, `tokenizer` is not. */
function isSecretName(name: string): boolean {
  const words = name.replace(/([a-z\d])([A-Z])/g, "$1_$2").replace(/[^A-Za-z\d]/g, "_");
  return secretWords.test(words.toLowerCase());
}

// Each pattern starts only where a run of its characters does, which keeps the time linear.
const assigned = /(?<![\w.-])([\w.-]+)["']? {0,8}[:=] {0,8}/g;
const value = /"[^"\n]*"?|'[^'\n]*'?|(?:(?:bearer|basic|token) )?[^\s,;&]+/iy;
const basic = /\b(Basic )(?=[A-Za-z\d+/]{1,64}[A-Z\d+/=])[A-Za-z\d+/]{12,}={0,2}/g;
const address = /(?<![\w.+%-])[\w.+%-]+@([a-z\d.-]+\.[a-z]{2,})/gi;

function withoutAssignments(text: string): string {
  let kept = "";
  let from = 0;
  for (const { 0: start, 1: name = "", index } of text.matchAll(assigned)) {
    // `apikey:NAME` is an identity.
    if (index < from || start === "apikey:" || !isSecretName(name)) continue;
    value.lastIndex = index + start.length;
    if (!value.test(text)) continue;
    kept += text.slice(from, index + start.length) + secretMark;
    from = value.lastIndex;
  }
  return kept + text.slice(from);
}

/** The values of a manifest's `data:` and `stringData:`. */
function withoutManifestData(text: string): string {
  if (!/ata"?:/.test(text)) return text;
  let block = Number.POSITIVE_INFINITY;
  let keys = 0;
  const lines = text.split("\n").flatMap((line) => {
    const indent = line.search(/\S/);
    if (indent < 0) return [line];
    if (indent > block) {
      keys ||= indent;
      return indent > keys ? [] : [`${/^\s*(?:[^\s:]+: ?)?/.exec(line)?.[0]}${secretMark}`];
    }
    const opens = /^\s*(?:- )?(?:data|stringData):\s*(?:#|$)/.test(line);
    block = opens ? line.search(/\w/) : Number.POSITIVE_INFINITY;
    keys = 0;
    return [line];
  });
  return lines.join("\n").replace(/\b((?:data|stringData)"?:\s{0,8}\{)[^}]+/g, `$1${secretMark}`);
}

function redactForTrail(text: string): string {
  return withoutAssignments(withoutManifestData(redactText(text)))
    .replace(basic, `$1${secretMark}`)
    .replace(address, (whole, domain: string) =>
      domain.endsWith(".gserviceaccount.com") ? whole : "[REDACTED_EMAIL]",
    );
}

function redactedEntry(this: Record<string, unknown>, key: string, entry: unknown): unknown {
  const isSecretData = this.kind === "Secret" && (key === "data" || key === "stringData");
  const isSecret = entry && typeof entry !== "number" && entry !== true && isSecretName(key);
  // A container's `env`, and a record's writes, give the name in a property of its own.
  const name = key === "value" && (this.name ?? this.field);
  if (isSecretData || isSecret || (typeof name === "string" && isSecretName(name)))
    return secretMark;
  return typeof entry === "string" ? redactForTrail(entry) : entry;
}

/** Redacts, and then cuts, so that the cut cannot leave half a credential. Never throws. */
export function trailText(payload: unknown, maxLength: number): string | undefined {
  if (payload === undefined) return undefined;
  let text: string;
  try {
    text =
      typeof payload === "string"
        ? redactForTrail(payload)
        : redactText(JSON.stringify(payload, redactedEntry));
  } catch {
    return "(nested too deeply to record)";
  }
  if (text.length <= maxLength) return text;
  return `${text.slice(0, maxLength).replace(/[\ud800-\udbff]$/, "")}...(truncated)`;
}
