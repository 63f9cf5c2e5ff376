import type { FastifyRequest } from "fastify";
import { FleetlogError } from "../../schemas/errors.ts";
import {
  brokerIdentity,
  callerHeader,
  lifeHeader,
  MintRequest,
  mintPath,
} from "../../schemas/minter.ts";
import { managedRepository } from "../../schemas/repositories.ts";
import { asKnownError, callOf } from "../runtime/http.ts";
import type { Runtime } from "../runtime/service.ts";
import { type App, mint } from "./app.ts";

export function tokenRoute({ config, http, identity, trail }: Runtime, app: App): void {
  const { FLEETLOG_MINTER_CALLER: account, FLEETLOG_MINTER_SCOPE: scope } = config.minter;
  const auditOf = (request: FastifyRequest) =>
    trail.call("minter", callOf(request), { event_type: "tool_call_end", tool: "mint_token" });
  // No grant opens this: not even the admin key is given a token.
  const onRequest = async (request: FastifyRequest) => {
    const token = request.headers[callerHeader];
    if (!token) throw new FleetlogError("UNAUTHENTICATED", "send X-OIDC-Token");
    const caller = await identity.authenticate(`Bearer ${token}`);
    request.caller = caller;
    const isBroker = account ? caller.identity === account : caller.identity === brokerIdentity;
    if (isBroker && !caller.task) return;
    await auditOf(request).end("FORBIDDEN", { status: "blocked", rule: "minter.broker-only" });
    throw new FleetlogError("FORBIDDEN", `tokens are for the broker, not ${caller.identity}`);
  };
  const mintFor = ({ org_name, repositories: [name], ...asked }: MintRequest) => {
    if (asked.scope !== scope) throw new FleetlogError("FORBIDDEN", `the only scope is ${scope}`);
    const { repository } = managedRepository(
      config.vcs.FLEETLOG_REPOSITORIES,
      `${org_name}/${name}`,
    );
    return mint(app, repository, asked.permissions);
  };
  const options = {
    config: { access: "public" as const },
    schema: { hide: true, body: MintRequest },
    bodyLimit: 4096,
    onRequest,
  };
  http.post(mintPath, options, async (request, reply) => {
    const audit = auditOf(request);
    const args = { repository: `${request.body.org_name}/${request.body.repositories[0]}` };
    try {
      const { token, lifeSeconds } = await mintFor(request.body);
      await audit.end("accepted", { status: "completed", args });
      reply.type("text/plain").headers({ "cache-control": "no-store", [lifeHeader]: lifeSeconds });
      return token;
    } catch (error) {
      const { code, status, message } = asKnownError(error);
      await audit.end(code, { status: status < 500 ? "rejected" : "failed", args, message });
      throw error;
    }
  });
}
