import {
  type AuditFact,
  commandNoticed,
  fixRequested,
  publishingFailed,
  runFinished,
} from "../../schemas/audits.ts";
import type { Stored } from "../../schemas/envelope.ts";
import { messageOf } from "../../schemas/errors.ts";
import { inputPolled, webhookDelivered } from "../../schemas/github.ts";
import { hasLabel } from "../../schemas/repositories.ts";
import { EffectFailure, type ReactorKind } from "../../streams/index.ts";
import { clip } from "../runtime/clip.ts";
import { managedInputOf } from "../runtime/github-inputs.ts";
import { effectFailureOf } from "../runtime/vcs.ts";
import { parseCommand } from "./commands.ts";
import { digestOf } from "./identity.ts";
import { brokerOf, issueNumbered } from "./observe.ts";
import { type Audits, isLasting, publish } from "./publish.ts";
import { memoryOf } from "./state.ts";
import { auditPrefix } from "./store.ts";

/** Each attempt does all that is outstanding, so a long wait would hold up commands as well. */
const maxRetryMs = 30_000;
/** For about a day. The next run or command takes up what is left. */
const maxAttempts = 3000;

/** Publishes after each run and each request, for one stream at a time. */
export function ledgerReactor(audits: Audits): ReactorKind<{ commented?: number }> {
  return {
    name: "ledger",
    stream: "DECISIONS",
    filter: `${auditPrefix}.*`,
    types: [runFinished, commandNoticed, fixRequested],
    leaseMs: 180_000,
    plan(envelope) {
      const { id, type, data } = envelope as Stored<AuditFact>;
      if (!("audit" in data)) return [];
      const commented = type === commandNoticed ? data.issue : undefined;
      return [{ key: id, target: data.audit, input: { commented } }];
    },
    async ensure({ target: audit, input }, signal, attempt, origin) {
      const stream = audits.streams.get(audit);
      if (!stream) return;
      const finished = await publish(audits, stream, { origin, signal, ...input }).catch(
        async (error) => {
          const data = {
            audit,
            reason: clip(messageOf(error), 1000),
            final: isLasting(error) || attempt >= maxAttempts,
          };
          if (attempt === 1 || data.final)
            await audits.store.execute(audit, { note: { type: publishingFailed, data } }, origin);
          const told = effectFailureOf(error);
          if (told instanceof EffectFailure) throw told;
          const afterMs = Math.min(maxRetryMs, 250 * 2 ** attempt);
          throw new EffectFailure(data.reason, data.final ? "never" : { afterMs });
        },
      );
      if (!finished) throw new EffectFailure("more pull requests are waiting", { afterMs: 0 });
    },
  };
}

/** Passes a comment that may be a command on to the stream whose ledger it is on. */
export function commandReactor(audits: Audits, repository: string): ReactorKind<{ issue: number }> {
  const { store, streams, vcs } = audits;
  return {
    name: "remediate",
    stream: "GITHUB",
    types: [webhookDelivered, inputPolled],
    internal: true,
    plan(event) {
      const input = managedInputOf(event, [{ repository }]);
      if (input?.kind !== "comment" || input.on !== "issue") return [];
      const { comment, number: issue } = input;
      if (comment.author.bot || !parseCommand(comment.body)) return [];
      // The same by webhook and by poll, and another after an edit.
      const key = `${input.id}:${digestOf(comment.body, 16)}`;
      return [{ key, target: String(issue), input: { issue } }];
    },
    async ensure({ input: { issue } }, signal, _attempt, origin) {
      const viewed = await issueNumbered(brokerOf(vcs, repository, { origin, signal }), issue);
      if (!viewed?.own) return;
      for (const audit of streams.keys()) {
        const known = memoryOf(await store.read(audit), repository)?.issue === issue;
        if (known || hasLabel(viewed, `audit:${audit}`))
          await store.execute(
            audit,
            { note: { type: commandNoticed, data: { audit, issue } } },
            origin,
          );
      }
    },
  };
}
