import { FleetlogError } from "../../schemas/errors.ts";

export const maxPayloadDepth = 500;

export const secretMark = "[REDACTED_SECRET]";
const privateKey = "[REDACTED_PRIVATE_KEY]";

// Every pattern starts at a fixed marker and either fails within a bounded distance or consumes
// what it scanned, so that the time is linear whatever the text.
const tokens = [
  /gh[pousr]_[A-Za-z0-9]{20}[\w-]*(?:\.[\w-]{16}[\w-]*){0,2}/,
  /ghs_\d{1,20}_[\w.-]{20}[\w.-]*/,
  /github_pat_\w{20}\w*/,
  /glpat-[\w-]{20}[\w-]*/,
  /xox[a-z]-[A-Za-z0-9-]{10}[A-Za-z0-9-]*/,
  /xapp-\d-[A-Za-z0-9-]{10}[A-Za-z0-9-]*/,
  /AIza[\w-]{35}/,
  /ya29\.[\w.-]{20}[\w.-]*/,
  /(?:hf|npm)_[A-Za-z0-9]{30}[A-Za-z0-9]*/,
  /(?<!-)(?:sk|nvapi)-(?=[\w-]{0,64}[A-Za-z0-9]{20})[\w-]+/,
  /flk_[\w-]{43}/,
  /(?<!-)eyJ[\w-]{8}[\w-]*\.eyJ[\w-]+\.[\w-]*/,
];

const secretName = /(?:password|passwd|secret|token|api_?key|access_?key|private_?key)/.source;
/** Long enough and mixed enough not to be a word, a number or a placeholder. */
const secretValue = /(?=[\w+/=.~-]{0,64}\d)(?=[\w+/=.~-]{0,64}[a-z])[\w+/=.~-]{8}[\w+/=.~-]*/
  .source;

const rules: [RegExp, string][] = [
  [
    /-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----[\s\S]*?(?:-----END [A-Z ]{0,60}-----|$)/g,
    privateKey,
  ],
  [new RegExp(`\\b(?:${tokens.map(({ source }) => source).join("|")})`, "g"), secretMark],
  [/(:\/\/[^\s:/@]{0,256}:)[^\s/@]{1,256}(?=@)/g, `$1${secretMark}`],
  [
    /(authorization["']?[:=] {0,8}["']?(?:bearer|basic|token) )[\w+/=.~-]{8}[\w+/=.~-]*/gi,
    `$1${secretMark}`,
  ],
  [new RegExp(`(\\bbearer )(?=[\\w+/=.~-]{16})${secretValue}`, "gi"), `$1${secretMark}`],
  [new RegExp(`(${secretName}["']? {0,8}[:=] {0,8}["']?)${secretValue}`, "gi"), `$1${secretMark}`],
];

/** Whatever a rule matches holds an @ or one of these, in either case. Most text has none. */
const hints = [
  ...["---", "hp_", "ho_", "hu_", "hs_", "hr_", "at_", "at-", "xox", "pp-", "iza", "a29", "hf_"],
  ...["pm_", "sk-", "pi-", "lk_", "eyj", "riz", "rer", "ssw", "ecr", "oke", "key"],
];

/** The last three characters, by five bits each, which is blind to case. */
const rolled = (three: number, code: number) => ((three << 5) | (code & 31)) & 0x7fff;

const isHint = new Uint8Array(0x8000);
for (const hint of hints) isHint[Buffer.from(hint).reduce(rolled, 0)] = 1;

/** Over twice as fast as one pattern of them all, which was a fifth of a webhook's time. */
function hasHint(text: string): boolean {
  for (let at = 0, three = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    three = rolled(three, code);
    if (isHint[three] === 1 || code === 64) return true;
  }
  return false;
}

const secretKey = new RegExp(`${secretName}$`, "i");

/** Replaces what has the shape of a credential. */
export function redactText(text: string): string {
  if (text.length < 10 || !hasHint(text)) return text;
  return rules.reduce((redacted, [pattern, mark]) => redacted.replace(pattern, mark), text);
}

/** Redacts every string of freshly parsed JSON, in place. */
export function redactJson(value: unknown, depth = 0): unknown {
  if (typeof value === "string") return redactText(value);
  if (typeof value !== "object" || value === null) return value;
  if (depth >= maxPayloadDepth) {
    throw new FleetlogError("INVALID_REQUEST", `the JSON is nested over ${maxPayloadDepth} deep`);
  }
  const holder = value as Record<string | number, unknown>;
  for (const key of Array.isArray(value) ? value.keys() : Object.keys(value)) {
    const child = holder[key];
    const redacted = isNamedSecret(key, child) ? secretMark : redactJson(child, depth + 1);
    if (redacted !== child) holder[key] = redacted;
  }
  return value;
}

/** GitHub sends an empty or starred value where it withholds one itself. */
function isNamedSecret(key: string | number, value: unknown): boolean {
  if (typeof key !== "string" || typeof value !== "string") return false;
  return secretKey.test(key) && /[^*]/.test(value);
}
