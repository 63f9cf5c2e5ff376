import { z } from "zod";
import {
  AuditList,
  FinishRequest,
  Outcome,
  Remediated,
  RemediateRequest,
  Run,
} from "../../schemas/audits.ts";
import { maxReportBytes } from "../../schemas/findings.ts";
import { callOf, type Http } from "../runtime/http.ts";
import type { AuditApi } from "./api.ts";

const config = { access: "audits" } as const;
const params = z.object({ audit: z.string() });

function route<Body extends z.ZodType>(summary: string, body: Body, answer: z.ZodType) {
  return { config, schema: { summary, params, body, response: { 200: answer } } };
}

export function auditRoutes(http: Http, api: AuditApi): void {
  http.get(
    "/v1/audits",
    {
      config,
      schema: { summary: "The audit streams and their last runs", response: { 200: AuditList } },
    },
    (request) => api.list(callOf(request)),
  );
  http.post(
    "/v1/audits/:audit/start",
    route("Start a run, which has two hours to finish", z.strictObject({}).nullish(), Run),
    (request) => api.start(request.params.audit, callOf(request)),
  );
  http.post(
    "/v1/audits/:audit/finish",
    {
      ...route("Hand in a run's findings, and publish them", FinishRequest, Outcome),
      bodyLimit: maxReportBytes,
    },
    (request) => api.finish(request.params.audit, request.body, callOf(request)),
  );
  http.post(
    "/v1/audits/:audit/abandon",
    route(
      "End the run in flight without findings",
      z.strictObject({ reason: z.string().min(1).max(1000) }),
      Run,
    ),
    (request) => api.abandon(request.params.audit, request.body.reason, callOf(request)),
  );
  http.post(
    "/v1/audits/:audit/remediate",
    route("Open pull requests for findings of the last run", RemediateRequest, Remediated),
    (request) => api.remediate(request.params.audit, request.body, callOf(request)),
  );
  http.post(
    "/v1/audits/:audit/retire",
    route(
      "Have the next run drop the findings of a cluster that is gone",
      z.strictObject({ cluster: z.string().min(1).max(1000) }),
      z.object({ findings: z.int() }),
    ),
    (request) => api.retire(request.params.audit, request.body.cluster, callOf(request)),
  );
}
