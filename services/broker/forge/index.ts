import { randomUUID } from "node:crypto";
import type { Fact, Origin } from "../../../schemas/envelope.ts";
import type { Proposal } from "../../../schemas/forge.ts";
import type { ManagedRepository } from "../../../schemas/repositories.ts";
import {
  forgeChanged,
  isChanging,
  type ParsedRequest,
  proposalOpened,
  type Verb,
} from "../../../schemas/vcs.ts";
import { Appender, subjectOf } from "../../../streams/index.ts";
import { redactJson } from "../../runtime/redaction.ts";
import type { Runtime } from "../../runtime/service.ts";
import type { Admission } from "../admission.ts";
import { tokensOf } from "../tokens.ts";
import { accountVerbs } from "./accounts.ts";
import { Api, type Viewer } from "./api.ts";
import { branchVerbs } from "./branches.ts";
import type { Call, Handlers } from "./call.ts";
import { Client } from "./client.ts";
import { commentVerbs } from "./comments.ts";
import { Copies } from "./copies.ts";
import { fileVerbs } from "./files.ts";
import { issueVerbs } from "./issues.ts";
import { pollVerbs } from "./poll.ts";
import { tryReads, tryWrites } from "./probes.ts";
import { proposalVerbs } from "./proposals.ts";
import { publishVerbs } from "./publish.ts";
import { Turns } from "./turns.ts";

export type RepositoryVerb = Exclude<Verb, "capabilities">;

const handlers: Handlers<RepositoryVerb> = {
  ...accountVerbs,
  ...branchVerbs,
  ...publishVerbs,
  ...fileVerbs,
  ...proposalVerbs,
  ...issueVerbs,
  ...commentVerbs,
  ...pollVerbs,
};

interface Asked {
  managed: ManagedRepository;
  origin: Origin;
  signal: AbortSignal;
}

/** Carries out the verbs on GitHub. */
export class Forge {
  readonly #client: Client;
  readonly #copies: Copies;
  readonly #appender: Appender;
  readonly #baseUrl: string;
  readonly #turns = new Turns();
  #self?: Viewer;

  constructor(
    runtime: Runtime,
    admission: Admission,
    private readonly sawMerged: (proposal: Proposal) => void,
  ) {
    const tokens = tokensOf(runtime);
    const { FLEETLOG_GITHUB_API_URL, FLEETLOG_GITHUB_PACE_MS } = runtime.config.vcs;
    this.#client = new Client(tokens, FLEETLOG_GITHUB_PACE_MS);
    this.#copies = new Copies(admission, tokens);
    this.#appender = new Appender(runtime.log, "AUDIT");
    this.#baseUrl = FLEETLOG_GITHUB_API_URL.replace(/\/$/, "");
  }

  run<V extends RepositoryVerb>(verb: V, request: ParsedRequest<V>, asked: Asked): Promise<object> {
    const work = () => handlers[verb](this.#callOf(verb, asked), request);
    if (!isChanging(verb)) return work();
    // Or two requests could both look, find nothing, and write.
    const { number, branch } = request as { number?: number; branch?: string };
    return this.#turns.take(`${asked.managed.repository} ${number ?? branch ?? verb}`, work);
  }

  /** Throws what stands in the way of reading the repository or, with `writes`, of changing it. */
  examine(asked: Asked, writes: boolean): Promise<string> {
    return (writes ? tryWrites : tryReads)(this.#callOf("identity", asked));
  }

  stop(): Promise<void> {
    return this.#copies.stop();
  }

  #callOf(verb: Verb, { managed, origin, signal }: Asked): Call {
    const { repository } = managed;
    const api = new Api(this.#client, this.#baseUrl, repository, signal);
    const log = async (id: string, fact: Fact) => {
      const event = { id, source: "fleetlog/broker", ...origin, ...fact };
      await this.#appender.append(subjectOf("AUDIT", "broker"), event);
    };
    return {
      ...managed,
      api,
      self: async () => {
        this.#self ??= await api.viewer();
        return this.#self;
      },
      withCopy: (url, work) => this.#copies.use(repository, url, signal, work),
      changed: (what) =>
        log(randomUUID(), { type: forgeChanged, data: { verb, repository, ...what } }),
      proposed: (proposal, record) =>
        log(`proposed:${repository.toLowerCase()}#${proposal.number}`, {
          type: proposalOpened,
          record,
          data: redactJson({ repository, proposal }),
        }),
      sawMerged: this.sawMerged,
    };
  }
}
