import { z } from "zod";
import { BrakeRequest, EffectRemedy, ReactorView, StuckEffect } from "../../schemas/brakes.ts";
import type { Check } from "../../schemas/doctor.ts";
import type { Reactors } from "../../streams/index.ts";
import type { Examination } from "./doctor.ts";
import { type Http, originOf } from "./http.ts";

const config = { access: "operate" } as const;
const params = z.object({ reactor: z.string() });
const maxListed = 1000;

/** Of the reactors that run here; the doctor asks every process. */
export function reactorChecks(reactors: Reactors): Examination {
  const checkOf = ({ name: reactor, paused, stuck }: Omit<ReactorView, "unread">): Check[] => {
    const about = { name: `reactor ${reactor}`, status: "warn" } as const;
    if (paused)
      return [{ ...about, detail: `paused by ${paused.by}`, fix: `fleetlog resume ${reactor}` }];
    return stuck > 0
      ? [{ ...about, detail: `${stuck} stuck`, fix: "fleetlog effects list says why" }]
      : [];
  };
  return {
    name: "reactors",
    fix: "see the server's log",
    run: async () => reactors.here().flatMap(checkOf),
  };
}

export function brakeRoutes(http: Http, reactors: Reactors): void {
  const response = { 200: z.object({ reactors: z.array(ReactorView) }) };
  http.get(
    "/v1/reactors",
    { config, schema: { summary: "Every reactor, and its backlog", response } },
    async () => ({
      reactors: await reactors.list(),
    }),
  );

  const summary = `The first ${maxListed} effects that are failing or were given up`;
  const listed = z.object({ effects: z.array(StuckEffect), total: z.int() });
  http.get("/v1/effects", { config, schema: { summary, response: { 200: listed } } }, async () => {
    const effects = await reactors.stuck();
    return { effects: effects.slice(0, maxListed), total: effects.length };
  });

  const brakes = {
    pause: "Start no more effects; they queue up",
    resume: "Carry out what has queued up",
  };
  for (const [verb, summary] of Object.entries(brakes)) {
    const schema = { summary, params, body: BrakeRequest };
    http.post(`/v1/reactors/:reactor/${verb}`, { config, schema }, async (request) => {
      const remedy = { pause: verb === "pause", why: request.body?.why };
      await reactors.remedy(request.params.reactor, remedy, originOf(request));
      return {};
    });
  }

  const remedies = { retry: "Try an effect again now", skip: "Drop an effect for good" };
  for (const [verb, summary] of Object.entries(remedies)) {
    const schema = { summary, params, body: EffectRemedy };
    http.post(`/v1/reactors/:reactor/${verb}`, { config, schema }, async (request) => {
      const { key, why } = request.body;
      const remedy = verb === "retry" ? { retry: key, why } : { skip: key, why };
      await reactors.remedy(request.params.reactor, remedy, originOf(request));
      return {};
    });
  }
}
