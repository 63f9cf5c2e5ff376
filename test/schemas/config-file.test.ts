import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Ajv2020 } from "ajv/dist/2020.js";
import addFormats from "ajv-formats";
import * as fc from "fast-check";
import { parse } from "yaml";
import { GatewayConfig } from "../../schemas/chat.ts";
import { configFromEnvironment } from "../../schemas/config.ts";
import { allSettings, configJsonSchema, variablesOf } from "../../schemas/config-file.ts";
import { FleetlogError } from "../../schemas/errors.ts";
import { loadVariables } from "../../services/runtime/configuration.ts";
import { readSettings } from "../../services/runtime/documents.ts";
import { packagePath } from "../../services/runtime/package.ts";
import { configReference } from "../../tools/cli/config-reference.ts";
import { runCommand } from "../support/cli.ts";
import { cleanup, scratchFolder } from "../support/servers.ts";

const sample = `# Production
natsUrl: nats://nats:4222
port: 8000
observeOnly: true
githubAppId: 4471
repositories: [acme/infra, acme/apps@release]
reviewGrants: []
quotaRecords: 1GiB
retentionChat: 1d
publicUrl:
chat:
  maxInFlight: 3
triage: {}
audits: { streams: { compliance-audit: { cron: "off" } } }
`;

describe("the configuration file", () => {
  const defer = cleanup(after);
  let folder;
  let files = 0;
  let fitsSchema;

  async function saved(content) {
    const path = join(folder, `${++files}.yaml`);
    await writeFile(path, content);
    return path;
  }
  const load = async (content, environment = {}) =>
    configFromEnvironment(
      await loadVariables({ FLEETLOG_CONFIG: await saved(content), ...environment }),
    );

  before(async () => {
    folder = await scratchFolder(defer);
    fitsSchema = addFormats(new Ajv2020({ strictTypes: false })).compile(configJsonSchema());
  });

  for (const [how, content] of Object.entries({
    "as YAML": sample,
    "as JSON": JSON.stringify({ $schema: "./schema.json", ...parse(sample) }),
    "with a BOM, CRLF and document marks": `\ufeff---\n${sample}---\n`.replaceAll("\n", "\r\n"),
  })) {
    it(`gives what the variables would, ${how}`, async () => {
      const config = await load(content);
      const { file } = config.gateway;
      assert.deepEqual(
        config,
        configFromEnvironment({
          NATS_URL: "nats://nats:4222",
          FLEETLOG_PORT: "8000",
          FLEETLOG_OBSERVE_ONLY: "true",
          FLEETLOG_GITHUB_APP_ID: "4471",
          FLEETLOG_REPOSITORIES: "acme/infra,acme/apps@release",
          FLEETLOG_REVIEW_GRANTS: "none",
          FLEETLOG_QUOTA_RECORDS: "1GiB",
          FLEETLOG_RETENTION_CHAT: "1d",
          FLEETLOG_CHAT: file,
          FLEETLOG_TRIAGE: file.replace("#chat", "#triage"),
          FLEETLOG_AUDITS: file.replace("#chat", "#audits"),
        }),
      );
      assert.equal((await readSettings(GatewayConfig, file)).maxInFlight, 3);
    });
  }

  it("gives way to the environment, unless the variable is empty", async () => {
    const config = await load(sample, { FLEETLOG_PORT: "9000", FLEETLOG_OBSERVE_ONLY: "" });
    assert.deepEqual([config.port, config.log.observeOnly], [9000, true]);
  });

  it("reads secrets from files, the environment's before its own", async () => {
    const [one, other] = [await saved("nats://one\r\n"), await saved("nats://other")];
    const urlOf = async (...given) => (await load(...given)).log.url;
    assert.equal(await urlOf(`natsUrlFile: ${one}`), "nats://one");
    assert.equal(await urlOf(`natsUrlFile: ${one}`, { NATS_URL: "nats://set" }), "nats://set");
    assert.equal(await urlOf(sample, { NATS_URL_FILE: other }), "nats://other");
    await assert.rejects(
      urlOf(`${sample}natsUrlFile: ${one}`),
      /natsUrl and natsUrlFile: give only/,
    );
    await assert.rejects(
      urlOf(`${sample}adminKeyFile: ${await saved("\n")}`),
      /adminKeyFile: .* is empty/,
    );
    await assert.rejects(urlOf(sample, { NATS_URL_FILE: `${one}.gone` }), /NATS_URL_FILE: ENOENT/);
  });

  for (const [content, message] of [
    ["port: 70000", /: port: Too big/],
    ["observeOnly: maybe", /: observeOnly: expected true or false$/],
    ["clusterName: 1.10", /: clusterName: expected text; put it in quotes$/],
    ["quotaChat: big", /: quotaChat: expected a size/],
    ["NATS_URL: nats://a", /: NATS_URL: unknown key, perhaps natsUrl$/],
    ["retentionRecords: 1d", /: retentionRecords: unknown key$/],
    ["chat: { maxInFlight: 0 }", /: chat.maxInFlight: Too small/],
    ["logLevel: loud\nreplicas: 9", /: logLevel: .*; replicas: /],
    ["- port", /: expected keys with values$/],
  ]) {
    it(`is refused, as by its JSON Schema, with ${JSON.stringify(content)}`, async () => {
      await assert.rejects(load(content), (error) => message.test(error.message) || error.message);
      assert.equal(fitsSchema(parse(content)), false);
    });
  }

  it("is not quoted in an error, for it may hold a secret", async () => {
    for (const content of ["natsUrl: hunter2", 'adminKey: "hunter2\nport: [', "adminKey: hunter2"])
      await assert.rejects(load(content), (error) => !error.message.includes("hunter2"));
  });

  it("is taken or refused, whatever it holds", async () => {
    const key = fc.oneof(fc.string(), fc.constantFrom(...allSettings().map(({ key }) => key)));
    const refusedOrText = (document) => {
      try {
        return Object.values(variablesOf(document, "f")).every((one) => typeof one === "string");
      } catch (error) {
        return error instanceof FleetlogError;
      }
    };
    await fc.assert(fc.property(fc.dictionary(key, fc.jsonValue(), { maxKeys: 8 }), refusedOrText));
    for (const { key } of allSettings()) assert.ok(refusedOrText({ [key]: "?" }), key);
  });

  it("has one key for each variable, described, with a default that it accepts", () => {
    const settings = allSettings();
    assert.equal(new Set(settings.map(({ key }) => key)).size, settings.length);
    assert.deepEqual(
      settings.filter(({ description }) => !description),
      [],
    );
    const defaults = Object.entries(configJsonSchema().properties).map(([key, one]) => [
      key,
      one.default ?? null,
    ]);
    for (const document of [Object.fromEntries(defaults.slice(1)), parse(sample)]) {
      assert.ok(fitsSchema(document), JSON.stringify(fitsSchema.errors));
      variablesOf(document, "f");
    }
  });

  it("has a reference page that is current, with an example that is valid", async () => {
    const page = await readFile(packagePath("docs", "configuration.md"), "utf8");
    assert.equal(page, `${configReference()}\n`, "run npm run docs:config");
    assert.equal(variablesOf(parse(page.split(/```\w*/)[1]), "f").FLEETLOG_REPLICAS, "3");
  });

  it("is checked by fleetlog config check, and read by fleetlog serve", async () => {
    const [good, bad] = [await saved(sample), await saved("prot: 1")];
    const [checked, served] = await Promise.all([
      runCommand("fleetlog", ["config", "check", good]),
      runCommand("fleetlog", ["serve"], { env: { FLEETLOG_CONFIG: bad } }),
    ]);
    assert.deepEqual(checked, { code: 0, stdout: `${good} is valid.\n`, stderr: "" });
    assert.deepEqual(served, {
      code: 1,
      stdout: "",
      stderr: `fleetlog: ${bad}: prot: unknown key\n`,
    });
  });
});
