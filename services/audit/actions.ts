import type { FixRequest } from "../../schemas/audits.ts";
import type { LabelChange } from "./labels.ts";
import type { Pull } from "./situation.ts";

interface Text {
  title: string;
  body: string;
}

export interface Comment {
  number: number;
  body: string;
  marker: string;
}

export interface OpenPull extends Text {
  do: "open-pull";
  branch: string;
  path: string;
  message: string;
  labels: string[];
}

export type PullAction =
  | OpenPull
  | { do: "label-pull"; pull: Pull; change: LabelChange }
  | { do: "close-pull"; pull: Pull; comment: Comment }
  | { do: "warn-pull"; pull: Pull; comment: Comment };

export type LedgerAction =
  /** `queued` is the request, if some of it is left for a later attempt. */
  | { do: "answer"; to: string; comment: Comment; queued?: FixRequest }
  | { do: "update-ledger"; number: number; change: Partial<Text & LabelChange> }
  | { do: "comment"; comment: Comment }
  | { do: "close-ledger"; number: number; comment: Comment };

export type OpenLedger = Text & { do: "open-ledger"; labels: string[] };

export type Action = OpenLedger | PullAction | LedgerAction;

export function describe(action: Action): string {
  switch (action.do) {
    case "open-ledger":
      return `open the ledger: ${action.title}`;
    case "open-pull":
      return `open a pull request from ${action.branch}: ${action.title}`;
    case "label-pull":
      return `re-assert the labels of #${action.pull.number}`;
    case "close-pull":
      return `close #${action.pull.number} as stale`;
    case "warn-pull":
      return `comment on #${action.pull.number} that its finding still reproduces`;
    case "answer":
      return `answer ${action.to} on #${action.comment.number}`;
    case "update-ledger":
      return `update the ledger #${action.number}`;
    case "comment":
      return `comment on #${action.comment.number} with what has changed`;
    case "close-ledger":
      return `close the ledger #${action.number} as completed`;
  }
}
