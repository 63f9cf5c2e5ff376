import { z } from "zod";
import type { ErrorCode } from "../../schemas/errors.ts";
import { ExecClusters, ExecCommand, ExecRequest, ExecResult } from "../../schemas/exec.ts";
import { callOf } from "../runtime/http.ts";
import { requireGrant } from "../runtime/identity.ts";
import type { Runtime, Service } from "../runtime/service.ts";
import { endOfResponse } from "../runtime/streaming.ts";
import type { Admission } from "./admission.ts";
import { Commands } from "./commands.ts";

/** About what a model can take in. */
const maxToolOutputBytes = 64 * 1024;

const advice: Partial<Record<ErrorCode, string>> = {
  SECURITY_POLICY_BLOCKED: "Do not look for a way around this. Report what you could not do.",
  CREDENTIAL_PROXY_BUSY: "Wait for your other commands to end, and send it again.",
};

export async function startExec(runtime: Runtime, admission: Admission): Promise<Service> {
  const { http, tools } = runtime;
  const commands = new Commands(runtime, admission);
  const listClusters = async (): Promise<ExecClusters> =>
    ExecClusters.parse(await commands.clusters());
  const config = { access: "exec" } as const;
  const schema = {
    summary: "Run a read-only kubectl or gcloud command",
    documentedBody: ExecRequest,
    response: { 200: ExecResult },
  };
  http.post("/v1/exec", { config, schema }, (request) => {
    // A command may finish while the process drains.
    const signal = endOfResponse(request.response, new AbortController().signal);
    return commands.run(request.body, { ...callOf(request), signal });
  });
  const listing = {
    summary: "The clusters that commands can name",
    response: { 200: ExecClusters },
  };
  http.get("/v1/exec/clusters", { config, schema: listing }, listClusters);
  tools.add({
    name: "list_clusters",
    description: "The clusters that run_command can read.",
    input: z.object({}),
    readOnly: true,
    call(_, { caller }) {
      requireGrant(caller, "exec");
      return listClusters();
    },
  });
  tools.add({
    name: "run_command",
    description:
      "Run a read-only kubectl or gcloud command: get, describe, logs, events, top, list. It cannot change anything, or read Secrets or files. There are no pipes: narrow the output with selectors, -o jsonpath= or --tail. If `truncated` or `timedOut` is true, the output is incomplete.",
    input: ExecCommand,
    readOnly: true,
    identifiersOnly: true,
    call(input, call) {
      requireGrant(call.caller, "exec");
      return commands.run({ ...input, maxOutputBytes: maxToolOutputBytes }, call);
    },
    advise: ({ code }) => advice[code],
  });
  return { stop: () => commands.stop() };
}
