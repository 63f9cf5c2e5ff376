import assert from "node:assert/strict";
import { createPrivateKey } from "node:crypto";
import { readFileSync } from "node:fs";
import Ajv from "ajv";
import addFormats from "ajv-formats";
import { SignJWT } from "jose";
import { packagePath } from "../../../services/runtime/package.ts";
import { startBroker } from "../../support/github/broker.ts";
import { routes } from "../../support/github/index.ts";
import { cleanup } from "../../support/servers.ts";
import { request } from "../../support/stack.ts";

const branch = "platform-agent/change";

/** Every route of the stand-in, called as the broker calls it. */
async function useEverything({ github, fresh }) {
  const { repo, vcs } = fresh();
  await vcs("commit", { branch, message: "Change", files: [{ path: "a", content: "a" }] });
  await vcs("proposal-create", { branch, title: "Change", body: "", labels: ["a"] });
  await vcs("issue-create", { title: "Ledger", body: "One", labels: ["a"], marker: "ledger" });
  const comments = ["comment", "inlineComment", "review"].map((write) =>
    repo[write]("alice", 1, "Hi"),
  );
  const change = { body: "Two", add_labels: ["b"], remove_labels: ["a"] };
  for (const [verb, body] of [
    ["permission", { login: "alice" }],
    ["label-ensure", { name: "b", color: "FFFFFF" }],
    ["label-ensure", { name: "b", color: "000000", description: "Black" }],
    ...comments.map(({ kind, id }) => [
      "proposal-acknowledge",
      { number: 1, comment: { kind, id } },
    ]),
    ["proposal-update", { number: 1, ...change }],
    ["issue-update", { number: 2, ...change }],
    ["issue-comment", { number: 2, body: "Hi" }],
    ["issue-list", { labels: ["b"] }],
    ["issue-close", { number: 2 }],
    ...["comments", "commits", "files", "close", "view"].map((verb) => [
      `proposal-${verb}`,
      { number: 1 },
    ]),
    ["issue-events", { number: 1 }],
    ["poll", {}],
  ]) {
    await vcs(verb, body);
  }
  const jwt = await new SignJWT({ iss: `${github.app.id}` })
    .setProtectedHeader({ alg: "RS256" })
    .setIssuedAt("-1m")
    .setExpirationTime("9m")
    .sign(createPrivateKey(github.app.privateKey));
  const { id } = (await request(github.url, jwt, "GET", `/repos/${repo.name}/installation`)).body;
  await request(github.url, jwt, "POST", `/app/installations/${id}/access_tokens`, {});
}

describe("the GitHub stand-in", () => {
  const defer = cleanup();

  it("is called, and answers, as GitHub's OpenAPI document says", async () => {
    const file = packagePath("node_modules/@octokit/openapi/generated/api.github.com.json");
    // Ajv takes OpenAPI's `nullable` only beside a type, and not for an enumeration.
    const revive = (_key, value) => {
      if (value?.nullable !== true || (value.type && !value.enum)) return value;
      return { anyOf: [{ type: "null" }, { ...value, nullable: undefined }] };
    };
    const { paths, components } = JSON.parse(readFileSync(file, "utf8"));
    const schemas = JSON.parse(JSON.stringify(components.schemas), revive);
    const ajv = addFormats(
      new Ajv({
        strict: false,
        logger: false,
        validateSchema: false,
        inlineRefs: false,
        code: { optimize: false },
      }),
    );
    ajv.addSchema({ components: { schemas } }, "github");
    const check = (described, value, what) => {
      const text = JSON.stringify(described.content["application/json"].schema);
      const schema = JSON.parse(text.replaceAll('"#/', '"github#/'), revive);
      assert.ok(ajv.validate(schema, value), `${what}: ${ajv.errorsText()}`);
    };
    const broker = await startBroker(defer);
    await useEverything(broker);
    const served = broker.github.requests.filter(({ route, status }) => route && status !== 304);
    for (const { route, method, query, body, status, answer } of served) {
      const operation = paths[route.split(" ")[1]][method.toLowerCase()];
      const parameters = operation.parameters.map(
        (one) => components.parameters[one.$ref?.split("/").at(-1)] ?? one,
      );
      for (const [name, value] of Object.entries(query)) {
        const { schema } = parameters.find((one) => one.name === name);
        assert.ok(schema.enum?.includes(value) ?? true, `${route}: ${name}=${value}`);
      }
      if (operation.requestBody) check(operation.requestBody, body, `the request ${route}`);
      check(operation.responses[status], JSON.parse(JSON.stringify(answer)), route);
    }
    assert.deepEqual(
      new Set(served.map(({ route }) => route)),
      new Set(routes.map(({ route }) => route)),
    );
  });
});
