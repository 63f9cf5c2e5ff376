import { parse as parseForm } from "node:querystring";
import { Webhooks } from "@octokit/webhooks";
import type { FastifyRequest } from "fastify";
import pLimit from "p-limit";
import { FleetlogError, parseOrThrow } from "../../schemas/errors.ts";
import {
  type DeliveredFact,
  maxWebhookBytes,
  WebhookAccepted,
  WebhookHeaders,
  webhookDelivered,
} from "../../schemas/github.ts";
import { type Appender, subjectOf } from "../../streams/index.ts";
import { parseJson, textOf } from "../runtime/body.ts";
import type { Http } from "../runtime/http.ts";
import { redactJson } from "../runtime/redaction.ts";
import { factsOf } from "./payload.ts";

/** Several such bodies parsed at once would hold up every other request for seconds. */
const largeBytes = 1024 * 1024;

const formType = "application/x-www-form-urlencoded";

export function webhookRoutes(http: Http, appender: Appender, secret: string | undefined): void {
  const webhooks = secret === undefined ? undefined : new Webhooks({ secret });
  const oneLargeAtATime = pLimit(1);
  const take = async (request: FastifyRequest) => {
    const text = request.body instanceof Buffer ? textOf(request.body) : "";
    if (!text || !(await webhooks?.verify(text, signatureOf(request)))) throw invalidSignature();
    const headers = parseOrThrow(WebhookHeaders, request.headers);
    const { "x-github-delivery": id, "x-github-event": event } = headers;
    const payload = redactJson(parseJson(isForm(request) ? formPayload(text) : text));
    const { owner, repository, sender } = factsOf(payload);
    const fact: DeliveredFact = { type: webhookDelivered, data: { event, payload } };
    await appender.append(subjectOf("GITHUB", owner ?? "_", repository ?? "_", event), {
      id,
      source: "github",
      actor: sender ? `github:${sender}` : "github",
      ...fact,
    });
    return { delivery_id: id };
  };
  http.post(
    "/webhooks/github",
    {
      config: {
        access: "public",
        rawBody: true,
        // Form encoding makes up to three bytes of each.
        bodyLimitOf: (request) => (isForm(request) ? 3 : 1) * maxWebhookBytes,
      },
      schema: {
        summary: "Take a GitHub webhook",
        description: "Its credential is `X-Hub-Signature-256`. A 2xx means that it is in the log.",
        response: { 200: WebhookAccepted },
      },
      // Before the body is read, which a stranger could otherwise make us do.
      onRequest: async (request) => {
        if (!/^sha256=[0-9a-f]{64}$/.test(signatureOf(request))) throw invalidSignature();
        if (webhooks) return;
        throw new FleetlogError("NOT_CONFIGURED", "set GITHUB_WEBHOOK_SECRET to take webhooks");
      },
    },
    (request) => {
      const large = request.body instanceof Buffer && request.body.length > largeBytes;
      return large ? oneLargeAtATime(take, request) : take(request);
    },
  );
}

function signatureOf(request: FastifyRequest): string {
  return String(request.headers["x-hub-signature-256"]);
}

function invalidSignature(): FleetlogError {
  const message = "X-Hub-Signature-256 is missing or does not match; check the webhook's secret";
  return new FleetlogError("INVALID_SIGNATURE", message);
}

function isForm(request: FastifyRequest): boolean {
  return request.headers["content-type"]?.toLowerCase().startsWith(formType) ?? false;
}

function formPayload(text: string): string {
  const payload = parseForm(text).payload;
  if (typeof payload === "string") return payload;
  throw new FleetlogError("INVALID_REQUEST", `a body of type ${formType} needs one payload field`);
}
