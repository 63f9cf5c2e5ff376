import { z } from "zod";
import { ClassApplied, ClassView, SharedContext } from "../../schemas/classes.ts";
import { FleetlogError, parseOrThrow } from "../../schemas/errors.ts";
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
    async ({ caller, params }) => {
      const view = (await records.listClasses(caller)).find((one) => one.class === params.class);
      if (view) return view;
      const message = `there is no class ${params.class} in which ${caller.identity} has a role`;
      throw new FleetlogError("NOT_FOUND", message);
    },
  );
}
