import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { parse } from "yaml";
import { allSettings } from "../../schemas/config-file.ts";
import { sharedContextCrd } from "../../schemas/crd.ts";
import { packagePath, version } from "../../services/runtime/package.ts";
import { serviceNames } from "../../tools/service-names.ts";
import { chart, helm, render } from "../support/helm.ts";
import { incidents } from "../support/stack.ts";

const shipped = async (...path) => parse(await readFile(packagePath("deploy", ...path), "utf8"));
const names = (objects) => objects.map(({ metadata }) => metadata.name).sort();
const from = (...keys) => Object.fromEntries(keys.map((key) => [key, { secret: "mine", key }]));
const external = { nats: { bundled: false }, postgres: { bundled: false } };

describe("the chart's values", () => {
  it("pass helm's lint, and give two replicas of every service by default", async () => {
    await helm(["lint", "--strict", chart]);
    const deployments = (await render({}))("Deployment");
    assert.deepEqual(names(deployments), serviceNames.map((name) => `fleetlog-${name}`).sort());
    assert.deepEqual([...new Set(deployments.map(({ spec }) => spec.replicas))], [2]);
  });

  it("agree with what the chart has a copy of", async () => {
    assert.deepEqual(
      await shipped("chart", "crds", "sharedcontexts.yaml"),
      JSON.parse(JSON.stringify(sharedContextCrd())),
    );
    assert.deepEqual(await shipped("chart", "files", "incidents.yaml"), incidents);
    assert.equal((await shipped("chart", "Chart.yaml")).appVersion, version);
    assert.equal((await shipped("compose.yaml")).services.fleetlog.image, `fleetlog:${version}`);
    const rights = (rules) =>
      new Set(
        rules.flatMap(({ apiGroups, resources, verbs }) =>
          resources.flatMap((one) => verbs.map((verb) => `${verb} ${apiGroups}/${one}`)),
        ),
      );
    const { broker: _, ...roles } = await shipped("chart", "files", "roles.yaml");
    assert.deepEqual(
      rights(Object.values(roles).flat()),
      rights((await shipped("rbac.yaml")).rules),
    );
  });

  it("have a credential for every secret, and name no variable that is not one", async () => {
    const credentials = await shipped("chart", "files", "credentials.yaml");
    const settings = allSettings();
    assert.deepEqual(
      settings.filter(({ secret, key }) => secret && !credentials[key]),
      [],
    );
    const known = settings.map(({ variable, secret }) => (secret ? `${variable}_FILE` : variable));
    const named = Object.values(credentials).flatMap(({ variable }) => variable ?? []);
    assert.deepEqual(
      named.filter((variable) => !known.includes(variable)),
      [],
    );
  });

  it("mount each credential only where it is used, and bundle no server that is external", async () => {
    const own = ["databaseUrl", "githubAppKey", "githubToken", "slackBotToken", "modelKey"];
    const objects = await render({ ...external, credentials: from("natsUrl", ...own) });
    const holders = (key) =>
      names(objects("Deployment").filter((one) => JSON.stringify(one).includes(`"key":"${key}"`)))
        .join(" ")
        .replaceAll("fleetlog-", "");
    assert.deepEqual([...own, "webhook-secret"].map(holders), [
      "forensics projector",
      "minter",
      "broker",
      "gateway",
      "agent",
      "github",
    ]);
    assert.deepEqual(objects("StatefulSet"), []);
  });

  it("render the same twice, with no Secret, once the Secrets are given", async () => {
    const values = { existingSecret: "a", nats: { tlsSecret: "b" }, postgres: { tlsSecret: "c" } };
    const [one, other] = await Promise.all([render(values), render(values)]);
    assert.deepEqual(one("Secret"), []);
    for (const kind of ["Deployment", "StatefulSet", "NetworkPolicy"])
      assert.deepEqual(one(kind), other(kind));
  });

  it("force PodMonitoring on and off, and select ports that the pods have", async () => {
    const served = ["--api-versions", "monitoring.googleapis.com/v1/PodMonitoring"];
    const count = async (podMonitoring, ...flags) =>
      (await render({ platformAgent: { podMonitoring } }, ...flags))("PodMonitoring").length;
    assert.deepEqual(
      await Promise.all([
        count(null),
        count(null, ...served),
        count(true),
        count(false, ...served),
      ]),
      [0, 5, 5, 0],
    );
    const on = { enabled: true };
    const objects = await render({ monitors: { litellm: on, vllm: on, hindsight: on } }, ...served);
    const scraped = objects("PodMonitoring").map(({ metadata, spec }) => {
      const [{ port }] = spec.endpoints;
      const numbers = spec.selector.matchExpressions?.[0].values.map((service) => {
        const pod = objects("Deployment").find(
          (one) => one.metadata.name === `fleetlog-${service}`,
        );
        const [{ ports }] = pod.spec.template.spec.containers;
        return ports.find(({ name }) => name === port).containerPort;
      });
      return [metadata.name, [...new Set(numbers ?? [port])].join()];
    });
    assert.deepEqual(Object.fromEntries(scraped), {
      "fleetlog-gateway-monitoring": "9095",
      "fleetlog-credential-proxy-monitoring": "8766",
      "fleetlog-a2a-gateway-monitoring": "9096",
      "fleetlog-gateway-chat-monitoring": "9097",
      "fleetlog-monitoring": "7421",
      "litellm-monitoring": "8080",
      "vllm-monitoring": "8000",
      "hindsight-monitoring": "8888",
    });
  });

  it("admit only the broker to the minter, and only its users to Postgres", async () => {
    const clients = [{ namespaceSelector: {} }];
    const egress = [{ ports: [{ port: 443 }] }];
    const policies = (await render({ networkPolicy: { collectors: [], clients, egress } }))(
      "NetworkPolicy",
    );
    const admitted = (name) =>
      policies
        .find(({ metadata }) => metadata.name === `fleetlog-${name}`)
        .spec.ingress.flatMap((rule) => rule.from)
        .flatMap((peer) => peer.podSelector?.matchExpressions[0].values ?? peer);
    const all = [...serviceNames].sort();
    assert.deepEqual(admitted("minter"), ["broker"]);
    assert.deepEqual(admitted("postgres"), ["forensics", "projector"]);
    assert.deepEqual(admitted("broker"), all);
    assert.deepEqual(admitted("records"), [...[...all, "test"].sort(), ...clients]);
  });

  for (const [values, message] of [
    [{ config: { slackBotToken: "x" } }, /config.slackBotToken: .* use credentials.slackBotToken/],
    [{ config: { replicas: 3 } }, /config.replicas: the chart sets it, from nats.replicas/],
    [{ credentials: from("slackToken") }, /credentials.slackToken: expected one of/],
    [external, /credentials.natsUrl: give it exactly when nats.bundled is false/],
    [{ nats: { executors: ["a.>"] } }, /nats.executors/],
    [{ services: { recrods: {} } }, /recrods/],
  ]) {
    it(`refuse ${JSON.stringify(values)}`, () => assert.rejects(render(values), message));
  }
});
