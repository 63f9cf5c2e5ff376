import type { FastifyRequest } from "fastify";
import { FleetlogError } from "../../schemas/errors.ts";
import { managedRepository } from "../../schemas/repositories.ts";
import { isChanging, maxBundleBytes, type Verb, vcsVerbs } from "../../schemas/vcs.ts";
import { asKnownError, callOf, originOf } from "../runtime/http.ts";
import type { Runtime, Service } from "../runtime/service.ts";
import { endOfResponse } from "../runtime/streaming.ts";
import type { Admission } from "./admission.ts";
import { type AnyRequest, confined } from "./forge/confinement.ts";
import { examinationsOf } from "./forge/doctor.ts";
import { bundleTooLarge } from "./forge/failures.ts";
import type { Forge } from "./forge/index.ts";
import { statusOf, vcsMetrics } from "./forge/metrics.ts";

const MiB = 1024 * 1024;
const verbs = Object.keys(vcsVerbs) as Verb[];
const bodyLimits: Partial<Record<Verb, number>> = {
  publish: Math.ceil((maxBundleBytes * 4) / 3) + MiB,
  commit: 32 * MiB,
  snapshot: 4 * MiB,
};

export async function startVcs(runtime: Runtime, admission: Admission): Promise<Service> {
  const { http, log, config } = runtime;
  const repositories = config.vcs.FLEETLOG_REPOSITORIES;
  const metrics = vcsMetrics(runtime.metrics);
  let loaded: Promise<Forge> | undefined;
  const forge = () => {
    loaded ??= import("./forge/index.ts").then(
      ({ Forge }) => new Forge(runtime, admission, metrics.sawMerged),
    );
    return loaded;
  };
  runtime.doctor.add(...repositories.flatMap((managed) => examinationsOf(managed, forge)));

  const serve = async (verb: Verb, request: FastifyRequest) => {
    if (verb === "capabilities") return { verbs, repositories };
    const { task } = request.caller;
    const given = request.body as AnyRequest;
    const body = task ? confined(verb, given, task) : given;
    const managed = managedRepository(repositories, body.repository);
    if (isChanging(verb) && log.observeOnly) {
      throw new FleetlogError("OBSERVE_ONLY", "fleetlog only observes, so it changes nothing");
    }
    // A verb may finish while the process drains.
    const signal = endOfResponse(request.response, new AbortController().signal);
    const asked = { managed, origin: originOf(request), signal };
    return (await forge()).run(verb, body as never, asked);
  };

  for (const verb of verbs) {
    const { summary, request: body, result } = vcsVerbs[verb];
    http.post(`/v1/vcs/${verb}`, {
      config: { access: "vcs" },
      bodyLimit: bodyLimits[verb],
      schema: { summary, body, response: { 200: result } },
      handler: async (request) => {
        const answer = await audited(runtime, verb, request, () => serve(verb, request));
        metrics.count(verb, "success");
        return answer as never;
      },
      errorHandler: (error, request) => {
        metrics.count(verb, statusOf(error, request));
        const overLimit = verb === "publish" && error.code === "TOO_LARGE";
        throw overLimit ? bundleTooLarge() : error;
      },
    });
  }
  http.post("/v1/vcs/:verb", { config: { access: "vcs" }, schema: { hide: true } }, () => {
    metrics.count("other", "error");
    throw new FleetlogError("NOT_FOUND", `no such verb; there are ${verbs.join(", ")}`);
  });
  return { stop: async () => (await loaded)?.stop() };
}

const trailStatus = {
  error: "failed",
  blocked: "blocked",
  busy: "busy",
  abandoned: "abandoned",
} as const;

/** A change starts only once the log holds its attempt. Our own services' reads are left out. */
async function audited<T>(
  { trail }: Runtime,
  verb: Verb,
  request: FastifyRequest,
  work: () => Promise<T>,
): Promise<T> {
  if (request.caller.service && !isChanging(verb)) return work();
  const { repository, branch, number } = request.body as AnyRequest;
  const message = [repository, branch, number && `#${number}`].filter(Boolean).join(" ");
  const about = {
    event_type: "tool_execution_audit",
    tool: "vcs",
    subcommand: verb,
    message,
  } as const;
  const audit = trail.call("broker", callOf(request), about);
  const startMs = performance.now();
  const took = () => ({ duration_ms: Math.round(performance.now() - startMs) });
  try {
    if (isChanging(verb)) await audit.start();
    const answer = await work();
    await audit.end("accepted", { status: "completed", ...took() });
    return answer;
  } catch (error) {
    const status = trailStatus[statusOf(error, request)];
    const outcome = status === "abandoned" ? "ABORTED" : asKnownError(error).code;
    await audit.end(outcome, { status, ...took() });
    throw error;
  }
}
