import assert from "node:assert/strict";
import { request, startStack } from "../stack.ts";
import { startGithub } from "./index.ts";

/** A broker before the stand-in. `fresh()` gives a repository that no other test has used. */
export async function startBroker(defer, { services = ["broker"], env = {} } = {}) {
  const github = await startGithub(defer, {});
  const names = Array.from({ length: 40 }, (_, index) => `acme/infra-${index}`);
  const FLEETLOG_REPOSITORIES = [...names, "acme/apps@release"].join();
  const stack = await startStack(defer, {
    services,
    env: { ...github.env, FLEETLOG_REPOSITORIES, ...env },
  });
  const fresh = (files?, name = names.shift()) => {
    const repo = github.addRepository(name, files);
    const ask = (
      verb,
      body = {},
      { token = stack.token("admin"), url = stack.url, headers } = {},
    ) => request(url, token, "POST", `/v1/vcs/${verb}`, { repository: name, ...body }, headers);
    return {
      repo,
      ask,
      async vcs(...call) {
        const { status, body } = await ask(...call);
        assert.equal(status, 200, JSON.stringify(body));
        return body;
      },
      async refusal(...call) {
        const { status, body } = await ask(...call);
        return `${status} ${body.error}`;
      },
    };
  };
  return { github, stack, fresh };
}
