import { z } from "zod";
import { ClassApplied, ClassView, SharedContext } from "../../schemas/classes.ts";
import { parseOrThrow } from "../../schemas/errors.ts";
import { ClassName } from "../../schemas/names.ts";
import { maxWriteBytes } from "../../schemas/writes.ts";
import { type Http, originOf } from "../runtime/http.ts";
import type { Records } from "./records.ts";

export function classRoutes(http: Http, records: Records): void {
  http.post(
    "/v1/classes",
    {
      config: { access: "classes" },
      bodyLimit: maxWriteBytes,
      schema: {
        summary: "Create or change a class",
        documentedBody: SharedContext,
        response: { 200: ClassApplied },
      },
    },
    (request) =>
      records.applyClass(
        parseOrThrow(SharedContext, request.body, "INVALID_CLASS"),
        originOf(request),
      ),
  );

  http.get(
    "/v1/classes",
    {
      schema: {
        summary: "List the classes that concern the caller",
        response: { 200: z.object({ classes: z.array(ClassView) }) },
      },
    },
    async ({ caller }) => ({ classes: await records.listClasses(caller) }),
  );

  http.get(
    "/v1/classes/:class",
    {
      schema: {
        summary: "Read a class",
        params: z.object({ class: ClassName }),
        response: { 200: ClassView },
      },
    },
    ({ caller, params }) => records.getClass(params.class, caller),
  );
}
