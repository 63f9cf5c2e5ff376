import type { Proposal } from "../../../schemas/forge.ts";
import type { ManagedRepository } from "../../../schemas/repositories.ts";
import type { ForgeChangedFact, ParsedRequest, Verb, VerbResult } from "../../../schemas/vcs.ts";
import type { Api, Viewer } from "./api.ts";
import type { Copy } from "./copy.ts";

/** What a verb works with: one managed repository, for one caller. */
export interface Call extends ManagedRepository {
  api: Api;
  /** The account that the broker acts as. */
  self(): Promise<Viewer>;
  /** Runs `work` on the broker's copy of the repository, alone and once it is admitted. */
  withCopy<T>(url: string, work: (copy: Copy) => Promise<T>): Promise<T>;
  /** Logs that GitHub was changed. */
  changed(what: Omit<ForgeChangedFact["data"], "verb" | "repository">): Promise<void>;
  proposed(proposal: Proposal, record?: string): Promise<void>;
  /** Is told of each merged proposal of ours that a read shows. */
  sawMerged(proposal: Proposal): void;
}

export type Handlers<V extends Verb> = {
  [Name in V]: (call: Call, request: ParsedRequest<Name>) => Promise<VerbResult<Name>>;
};
