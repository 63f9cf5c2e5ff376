import { randomBytes } from "node:crypto";
import { LRUCache } from "lru-cache";
import { LinkUse } from "../../../schemas/console.ts";
import { FleetlogError } from "../../../schemas/errors.ts";
import type { Grant } from "../../../schemas/keys.ts";
import type { Caller } from "../../runtime/identity.ts";
import type { Runtime } from "../../runtime/service.ts";

const unusedMs = 24 * 3_600_000;
/** Time to open it in a second browser. After that, what a browser remembers of it is worthless. */
const afterFirstUseMs = 10 * 60_000;

/** With these, a session could be turned into a credential that outlasts it. */
const withheld: readonly Grant[] = ["keys", "classes", "tasks"];

/** The link that `fleetlog dev` prints holds a ticket, which only this process can redeem. */
export function linkRoutes({ http, identity, config }: Runtime): void {
  const tickets = new LRUCache<string, Caller>({ max: 100, ttl: unusedMs });

  http.post(
    "/console/auth/links",
    { config: { access: "keys" }, schema: { hide: true } },
    ({ caller }) => {
      if (caller.task) throw new FleetlogError("FORBIDDEN", "a task's token cannot make a link");
      const ticket = randomBytes(16).toString("base64url");
      tickets.set(ticket, caller);
      return { ticket };
    },
  );

  http.post(
    "/console/auth/link",
    { config: { access: "public" }, bodyLimit: 1024, schema: { hide: true, body: LinkUse } },
    ({ body: { ticket } }) => {
      const caller = tickets.get(ticket);
      if (!caller?.isValid()) throw new FleetlogError("UNAUTHENTICATED", "the link has expired");
      if (tickets.getRemainingTTL(ticket) > afterFirstUseMs)
        tickets.set(ticket, caller, { ttl: afterFirstUseMs });
      const grants = caller.grants.filter((grant) => !withheld.includes(grant));
      const ttlMs = config.console.FLEETLOG_CONSOLE_SESSION;
      const actor = caller.identity;
      return identity.issue({ identity: actor, grants, ttlMs }, { actor });
    },
  );
}
