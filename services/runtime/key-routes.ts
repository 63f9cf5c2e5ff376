import { z } from "zod";
import { CallerView, CreatedKey, KeyList, KeyName, NewKey } from "../../schemas/keys.ts";
import { type Http, originOf } from "./http.ts";
import { type Identity, requireGrant } from "./identity.ts";

export function keyRoutes(http: Http, identity: Identity): void {
  const config = { access: "keys" } as const;

  http.get(
    "/v1/whoami",
    { schema: { summary: "The caller's identity and grants", response: { 200: CallerView } } },
    ({ caller }) => ({ identity: caller.identity, grants: [...caller.grants], task: caller.task }),
  );

  http.post(
    "/v1/keys",
    {
      config,
      schema: {
        summary: "Create an API key. Its token is shown only here.",
        body: NewKey,
        response: { 200: CreatedKey },
      },
    },
    (request) => {
      for (const grant of request.body.grants) requireGrant(request.caller, grant);
      return identity.createKey(request.body, originOf(request));
    },
  );

  http.get(
    "/v1/keys",
    { config, schema: { summary: "List API keys", response: { 200: KeyList } } },
    async () => ({ keys: await identity.listKeys() }),
  );

  http.delete(
    "/v1/keys/:key",
    {
      config,
      schema: {
        summary: "Revoke a key by its id, or every key of a name",
        params: z.object({ key: KeyName }),
        response: { 200: KeyList },
      },
    },
    async (request) => ({ keys: await identity.revokeKeys(request.params.key, originOf(request)) }),
  );
}
