import { randomBytes } from "node:crypto";
import pLimit from "p-limit";
import { z } from "zod";
import { AlertmanagerWebhook } from "../../schemas/cluster.ts";
import { FleetlogError, hasCode, messageOf } from "../../schemas/errors.ts";
import {
  Mute,
  MuteRequest,
  Rehearsal,
  RehearsalRequest,
  type TriageConfig,
} from "../../schemas/triage.ts";
import { type Appender, subjectOf } from "../../streams/index.ts";
import { type Http, originOf } from "../runtime/http.ts";
import type { Runtime } from "../runtime/service.ts";
import { endOfResponse } from "../runtime/streaming.ts";
import type { Fleet } from "./fleet.ts";
import { alertInput } from "./inputs.ts";
import { shard, type Triage } from "./kind.ts";
import { rehearse } from "./rehearsal.ts";

export function alertRoutes(http: Http, appender: Appender, fleet: Fleet): void {
  http.post(
    "/webhooks/alertmanager",
    {
      config: { access: "alerts" },
      bodyLimit: 16 * 1024 * 1024,
      // Alertmanager sends a notification again after a 5xx, and not after a 429.
      errorHandler(error) {
        if (!hasCode(error, "OVERLOADED")) throw error;
        throw new FleetlogError("SERVICE_UNAVAILABLE", messageOf(error));
      },
      schema: {
        summary: "Take Alertmanager's notifications",
        description: "`cluster` names the cluster of alerts that have no such label.",
        querystring: z.strictObject({ cluster: z.string().min(1).max(120).optional() }),
        body: AlertmanagerWebhook,
        response: { 200: z.object({ alerts: z.int() }) },
      },
    },
    async ({ body: { alerts }, query, caller }) => {
      const append = async (alert: (typeof alerts)[number]) => {
        const cluster = await fleet.nameFor(alert.labels?.cluster || query.cluster);
        await appender.append(
          subjectOf("CLUSTER", cluster, "alerts"),
          alertInput(cluster, alert, caller.identity),
        );
      };
      for (let at = 0; at < alerts.length; at += 250)
        await Promise.all(alerts.slice(at, at + 250).map(append));
      return { alerts: alerts.length };
    },
  );
}

export function muteRoutes(http: Http, triage: Triage): void {
  const config = { access: "operate" } as const;
  http.post(
    "/v1/mutes",
    {
      config,
      schema: {
        summary: "Keep what matches from opening incidents, for a time",
        body: MuteRequest,
        response: { 200: Mute },
      },
    },
    async (request) => {
      const command = {
        mute: request.body,
        id: randomBytes(4).toString("hex"),
        by: request.caller.identity,
      };
      const mute = await triage.execute(shard, command, originOf(request));
      if (!mute) throw new FleetlogError("OVERLOADED", "there are too many mutes; end some first");
      return mute;
    },
  );
  http.get(
    "/v1/mutes",
    {
      config,
      schema: {
        summary: "The mutes in force",
        response: { 200: z.object({ mutes: z.array(Mute) }) },
      },
    },
    async () => {
      const all = Array.from((await triage.read(shard))?.state.mutes ?? [], ([, mute]) => mute);
      return { mutes: all.filter(({ until }) => Date.parse(until) > Date.now()) };
    },
  );
  http.delete(
    "/v1/mutes/:id",
    {
      config,
      schema: {
        summary: "End a mute",
        params: z.object({ id: z.string() }),
        response: { 200: Mute },
      },
    },
    async (request) => {
      const mute = await triage.execute(shard, { unmute: request.params.id }, originOf(request));
      if (!mute) throw new FleetlogError("NOT_FOUND", `there is no mute ${request.params.id}`);
      return mute;
    },
  );
}

export function rehearsalRoutes({ http, log, draining }: Runtime, present: TriageConfig): void {
  const oneAtATime = pLimit(1);
  http.post(
    "/v1/triage/rehearsals",
    {
      config: { access: "forensics" },
      schema: {
        summary: "Which incidents would have differed under another triage configuration",
        body: RehearsalRequest,
        response: { 200: Rehearsal },
      },
    },
    ({ body }, reply) => {
      if (oneAtATime.pendingCount > 4)
        throw new FleetlogError("OVERLOADED", "too many rehearsals at once");
      return oneAtATime(() => rehearse(log, present, body, endOfResponse(reply.raw, draining)));
    },
  );
}
