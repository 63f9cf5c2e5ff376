import { stripVTControlCharacters } from "node:util";
import { secretMark as mark, redactText } from "../runtime/redaction.ts";

// Evidence is mostly Kubernetes YAML or JSON, where a secret is known by its place, not its shape.

const hints = /data|passw|token|secret|auth|credential|key|basic |-----BEGIN/i;
const secretWord = "(?:password|passwd|token|secret|auth|credentials?|[_-]key|apikey)";
const secretName = new RegExp(`${secretWord}$`, "i");
const harmless = /^["']?(true|false|null|~|\{\}|\[\]|[{[]|(\/[a-z0-9._-]{1,40}){2,20}\/?)?["']?,?$/;
const field = /^([ \t]*(?:- +)?)(["']?)([\w./-]{1,253})\2:(?:[ \t]+(.*))?$/s;

const quoted = /"(?:[^"\\]|\\.){0,8192}"/.source;
const inlineRules: [RegExp, (found: string, before: string, value: string) => string][] = [
  [
    /(\b(?:data|stringData)\\?"?: {0,8})(\{[^{}\n]+\}?|map\[[^\]\n]+\]?)/g,
    (_, before) => `${before}{${mark}}`,
  ],
  [
    new RegExp(
      `(${secretWord}\\\\?"?, {0,8}\\\\?"?value\\\\?"?: {0,8}|${secretWord}\\\\?": {0,8})(${quoted}|[^\\s,{}[\\]]+)`,
      "gi",
    ),
    (found, before, value) => (harmless.test(value) ? found : `${before}"${mark}"`),
  ],
  [
    new RegExp(`(${secretWord}=)(${quoted}|'[^']{0,8192}'|[^\\s&"']+)`, "gi"),
    (found, before, value) => (harmless.test(value) ? found : before + mark),
  ],
  [/(\bBasic )((?=[\w+/]{0,64}[\d=+/])[\w+/]{12}[\w+/=]*)/g, (_, before) => before + mark],
];

/** What is hidden on the lines that are indented further than `indent`. */
interface Block {
  indent: number;
  hide: "values" | "lines";
}

function redactLines(text: string): string {
  let block: Block | undefined;
  let afterSecretName = false;
  const redactLine = (line: string): string => {
    const indent = line.search(/\S/);
    if (indent < 0) return line;
    if (block && indent <= block.indent) block = undefined;
    const [, lead = "", quote = "", key, rest = ""] = field.exec(line) ?? [];
    if (block && (block.hide === "lines" || !key)) return line.slice(0, indent) + mark;
    if (!key) return line;
    const value = rest.trim();
    const hidden = `${lead}${quote}${key}${quote}: ${mark}`;
    if (block) return hidden;
    const isSecret = secretName.test(key) || (afterSecretName && key === "value");
    afterSecretName = key === "name" && secretName.test(value.replace(/["']?,?$/, ""));
    if (/^(data|stringData|binaryData)$/.test(key) && /^\{?$/.test(value))
      block = { indent: lead.length, hide: "values" };
    if (!isSecret || harmless.test(value)) return line;
    block = { indent: lead.length, hide: "lines" };
    return hidden;
  };
  return text
    .split(/\r\n?|\n/)
    .map(redactLine)
    .join("\n");
}

export function redactEvidence(given: string): string {
  // Colour codes would part a name from its value.
  const text = given.includes("\u001b") ? stripVTControlCharacters(given) : given;
  if (!hints.test(text)) return redactText(text);
  // By line first: the other rules would take away the indentation that says where a Secret ends.
  const byPlace = inlineRules.reduce(
    (redacted, [pattern, replace]) => redacted.replace(pattern, replace),
    redactLines(text),
  );
  return redactText(byPlace);
}
