import { AlertmanagerWebhook } from "../../schemas/cluster.ts";
import { Admissions } from "../../schemas/console.ts";
import { PositionText } from "../../schemas/envelope.ts";
import { FleetlogError } from "../../schemas/errors.ts";
import { Finding, FixPath } from "../../schemas/findings.ts";
import { Point, ReplayQuery } from "../../schemas/forensics.ts";
import { PremiseText } from "../../schemas/names.ts";
import { BranchName, FilePath, RepositoryList } from "../../schemas/repositories.ts";
import { readStructured } from "../../schemas/structured.ts";
import { Size } from "../../schemas/variables/size.ts";
import { Declarations } from "../../services/audit/collector/declarations.ts";
import { parseCommand } from "../../services/audit/commands.ts";
import { findingId } from "../../services/audit/identity.ts";
import { readBlock } from "../../services/audit/markers.ts";
import { redactEvidence } from "../../services/audit/redact.ts";
import { codeBlock, prose } from "../../services/audit/text.ts";
import { judge } from "../../services/broker/policy.ts";
import { split } from "../../services/gateway/adapter.ts";
import { triggerOf } from "../../services/gitops/reviews/trigger.ts";
import { fenced, inert, markersIn } from "../../services/runtime/markdown.ts";
import { redactText } from "../../services/runtime/redaction.ts";
import { trailText } from "../../services/runtime/trail-text.ts";
import { workloadOf } from "../../services/runtime/workloads.ts";
import { alertInput } from "../../services/watcher/inputs.ts";
import { subjectOf } from "../../streams/definitions.ts";
import { carriedIn, ExportReader } from "../../streams/export-file.ts";

export interface Parser {
  /** What its syntax is made of. Long runs of these, and of pairs, are its hardest input. */
  pieces: string[];
  /** Throws only on a fault of its own. */
  read(text: string): unknown;
}

const markdown = ["`", "```", "~~~", "\n", " ", "<!--", "-->", "a"];
const secrets = [
  ...["token", "=", ":", '"', "'", " ", "\n", "a", "1", "-", ".", "@", "\\", "{"],
  ...["data:", "Basic ", "bearer ", "://", "eyJ", "sk-", "-----BEGIN ", "map[", "- "],
];

async function readExport(text: string): Promise<void> {
  async function* chunks() {
    for (let at = 0; at < text.length; at += 1024) yield Buffer.from(text.slice(at, at + 1024));
  }
  const readers = [
    () => new ExportReader(chunks()).check(),
    async () => carriedIn(Buffer.from(text)),
  ];
  for (const read of readers)
    await read().catch((error) => error instanceof FleetlogError || Promise.reject(error));
}

async function* manifest(content: string) {
  yield { path: "clusters/a/a.yaml", content };
}

function readAlert(text: string) {
  const labels = { alertname: text, pod: text, [text]: text };
  const alert = { status: "firing", labels, startsAt: "2027-01-01T00:00:00Z", generatorURL: text };
  const { data } = AlertmanagerWebhook.safeParse({ alerts: [alert] });
  return data?.alerts.map((one) => alertInput("a", one, "a"));
}

/** Every reader of text that is our own work. The tests and the benchmark both go through these. */
export const parsers: Record<string, Parser> = {
  premises: { pieces: [..."a1@/.-"], read: (text) => PremiseText.safeParse(text) },
  "positions, times and sizes": {
    pieces: [..."1.:-sT ", "MiB"],
    read: (text) => [PositionText, Point, Size].map((schema) => schema.safeParse(text)),
  },
  subjects: {
    pieces: [..."a.*>% é"],
    read: (text) => [ReplayQuery.safeParse({ subject: text }), subjectOf("GITHUB", text)],
  },
  "repositories, branches and paths": {
    pieces: [..."a/.,@ ", ".git", ".lock"],
    read: (text) =>
      [RepositoryList, BranchName, FilePath, FixPath].map((schema) => schema.safeParse(text)),
  },
  "who may sign in": {
    pieces: [..."a*@,=+ ", "group:"],
    read: (text) => Admissions.safeParse(text),
  },
  "comment triggers": {
    pieces: ["/agent", "@", "[bot]", "a", " ", "\t", "\n", "\r", ","],
    read: (text) => triggerOf(text, "a"),
  },
  "/remediate": {
    pieces: ["/remediate", ">", ",", ...markdown],
    read: (text) => parseCommand(`${text}\n/remediate`),
  },
  "command policy": {
    pieces: [" ", "-", "A", "=", ",", "/", ".", "pods", " -o", " --sort-by"],
    read: (text) =>
      ["kubectl get ", "kubectl ", "gcloud container clusters list "].map((start) =>
        judge((start + text).split(" ")),
      ),
  },
  findings: {
    pieces: [..."a-/. _"],
    read(text) {
      const identity = { check: text, cluster: text, namespace: text, object: text };
      return [findingId(identity), Finding.safeParse({ ...identity, title: text })];
    },
  },
  "ledger markers": {
    pieces: ["<!-- audit-findings: ", "[", "]", '"a",', " -->", "\n", " "],
    read: (text) => [readBlock(text), markersIn(text)],
  },
  "redaction of inputs": { pieces: secrets, read: (text) => redactText(`@ ${text}`) },
  "redaction of evidence": { pieces: secrets, read: (text) => redactEvidence(`${text}\nkey`) },
  "redaction of the trail": { pieces: secrets, read: (text) => trailText(`${text}\ndata:`, 2000) },
  "Markdown escaping": {
    pieces: ["fix", "@", "#1", "&#0", "/", "[", ...markdown],
    read: (text) => [inert(text, "document"), fenced(text), prose(text), codeBlock(text, "")],
  },
  "chat posts and layouts": {
    pieces: ["a", ".", " ", "\n", "&amp;", "😀"],
    read: (text) => [
      split(text, 1900),
      readStructured({ headline: text, choices: [{ text }], links: [{ text, url: text }] }),
    ],
  },
  "alerts and workload names": {
    pieces: [..."b1-a"],
    read: (text) => [readAlert(text), ["Pod", "Job"].map((kind) => workloadOf(kind, text))],
  },
  "export files": { pieces: [...'{}\n\r"a', ',"body":', ',"base64":'], read: readExport },
  manifests: {
    pieces: ["a: 1\n", "- ", "[", "{", " ", "&a ", "*a", "---\n", "kind: Pod\n", "#"],
    read: (text) => Declarations.read(manifest(text)),
  },
};

/** A run of `unit` after `start`, with an end that makes a pattern for the run fail. */
export function runOf(start: string, unit: string, length: number): string {
  return `${start}${unit.repeat(Math.ceil(length / unit.length))}\u0001`;
}
