import { MaskRequest, MaskResult } from "../../schemas/masks.ts";
import { maskSecret } from "../../streams/index.ts";
import { originOf } from "../runtime/http.ts";
import { requireGrant } from "../runtime/identity.ts";
import type { Runtime } from "../runtime/service.ts";
import { endOfResponse } from "../runtime/streaming.ts";
import { bounded } from "./bounded.ts";

export function maskRoutes({ http, log, draining }: Runtime): void {
  const admit = bounded("masks", 1, 7);
  http.post(
    "/v1/masks",
    {
      config: { access: "operate" },
      schema: {
        summary: "Hide a secret wherever the log has it",
        description: "It searches everything, and so also needs the forensics grant.",
        body: MaskRequest,
        response: { 200: MaskResult },
      },
    },
    (request, reply) => {
      requireGrant(request.caller, "forensics");
      const ended = endOfResponse(reply.raw, draining);
      return admit(() => maskSecret(log, request.body, originOf(request), ended));
    },
  );
}
