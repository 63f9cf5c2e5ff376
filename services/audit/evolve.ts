import {
  type AuditFact,
  clusterRetired,
  findingChanged,
  fixChanged,
  fixRequested,
  ledgerOpened,
  ledgerPublished,
  type Memory,
  type Report,
  reportBegun,
  runAbandoned,
  runFinished,
  runStarted,
} from "../../schemas/audits.ts";
import type { Stored } from "../../schemas/envelope.ts";
import { after } from "../../schemas/time.ts";
import { type AuditState, type Head, headOf, isOpen, lastResolved, valuesOf } from "./state.ts";

/** Long enough for a pull request to be closed with the finding's command, whatever was down. */
const keepEndedMs = 30 * 86_400_000;

function setHead(state: AuditState, change: Head): void {
  state.head.set("", { ...headOf(state), ...change });
}

function remember(state: AuditState, memory: Memory): void {
  state.memories.set(memory.repository.toLowerCase(), memory);
}

function dropStaged(state: AuditState): void {
  for (const table of [state.stagedFindings, state.stagedFixes])
    for (const [key] of table) table.delete(key);
}

/** The last to be resolved stay, because the ledger shows them and must not change by itself. */
function forgetEnded(state: AuditState, report: Report): void {
  const ended = valuesOf(state.findings).filter((finding) => !isOpen(finding));
  const shown = new Set(lastResolved(ended));
  const horizon = after(report.at, -keepEndedMs);
  for (const finding of ended)
    if (finding.since < horizon && !shown.has(finding)) state.findings.delete(finding.id);
}

function finish(state: AuditState, report: Report): void {
  for (const [id, finding] of state.stagedFindings) state.findings.set(id, finding);
  for (const [path, { content }] of state.stagedFixes) {
    if (content === null) state.fixes.delete(path);
    else state.fixes.set(path, content);
  }
  dropStaged(state);
  forgetEnded(state, report);
  setHead(state, { run: undefined, report, retired: undefined });
}

export function evolve(state: AuditState, event: Stored<AuditFact>): void {
  const head = headOf(state);
  switch (event.type) {
    case runStarted: {
      const run = { ...event.data, task: event.correlationid };
      setHead(state, { slot: run.slot ?? head.slot, run });
      return;
    }
    case runAbandoned:
      dropStaged(state);
      setHead(state, { run: undefined });
      return;
    case reportBegun: {
      const { at } = event.data;
      dropStaged(state);
      setHead(state, { at, run: head.run && { ...head.run, at } });
      return;
    }
    case findingChanged:
      state.stagedFindings.set(event.data.finding.id, event.data.finding);
      return;
    case fixChanged:
      state.stagedFixes.set(event.data.path, { content: event.data.content });
      return;
    case runFinished:
      finish(state, event.data.report);
      if (event.data.seed) remember(state, event.data.seed);
      return;
    case clusterRetired:
      setHead(state, { retired: [...new Set([...(head.retired ?? []), event.data.cluster])] });
      return;
    case fixRequested:
      state.requests.set(event.data.request.id, event.data.request);
      return;
    case ledgerOpened:
      remember(state, event.data.memory);
      return;
    case ledgerPublished:
      remember(state, event.data.memory);
      for (const { request, settled } of event.data.answers)
        if (settled) state.requests.delete(request);
  }
}
