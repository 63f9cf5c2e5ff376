import { createHmac, randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { parse } from "yaml";
import { configFromEnvironment } from "../../schemas/config.ts";
import { startHost } from "../../services/runtime/host.ts";
import { packagePath } from "../../services/runtime/package.ts";
import { Client } from "../../tools/client/index.ts";
import { serviceNames } from "../../tools/service-names.ts";
import { loadServices } from "../../tools/services.ts";
import { eventually } from "./eventually.ts";
import { logger, testDatabase, testNats } from "./servers.ts";

export const adminKey = "the-admin-key-of-these-tests";
export const webhookSecret = "the-webhook-secret-of-these-tests";
export const incidents = parse(readFileSync(packagePath("deploy", "incidents.yaml"), "utf8"));

export function sharedContext(name, spec) {
  return { apiVersion: "kslate.dev/v1alpha1", kind: "SharedContext", metadata: { name }, spec };
}

/** A class in which `apikey:writer` may do everything. */
export function openClass(name, fields, rest = {}) {
  const roles = {
    writer: { identities: ["apikey:writer"], read: ["*"], write: ["*"], claim: ["*"] },
  };
  return sharedContext(name, { fields, roles, ...rest });
}

export async function request(url, token, method, path, body?, headers = {}) {
  const response = await fetch(url + path, {
    method,
    headers: { ...(token && { authorization: `Bearer ${token}` }), ...headers },
    body: typeof body === "string" || body instanceof Buffer ? body : JSON.stringify(body),
  });
  const text = await response.text();
  const json = response.headers.get("content-type")?.startsWith("application/json");
  return { status: response.status, body: json ? JSON.parse(text) : text };
}

export function deliver(
  url,
  event,
  payload,
  { id = randomUUID(), form = false, secret = webhookSecret } = {},
) {
  const json = typeof payload === "string" ? payload : JSON.stringify(payload);
  const body = form ? new URLSearchParams({ payload: json }).toString() : json;
  return request(url, undefined, "POST", "/webhooks/github", body, {
    "content-type": form ? "application/x-www-form-urlencoded" : "application/json",
    "x-github-event": event,
    "x-github-delivery": id,
    "x-hub-signature-256": `sha256=${createHmac("sha256", secret).update(body).digest("hex")}`,
  });
}

/** Services in this process, on a real NATS of their own and, if they need one, a database. */
export async function startStack(defer, { services = ["records"], env = {} } = {}) {
  const nats = await testNats(defer);
  const needsDatabase = services.includes("projector") && !env.DATABASE_URL;
  const environment = {
    NATS_URL: nats.url,
    DATABASE_URL: needsDatabase ? await testDatabase() : undefined,
    FLEETLOG_PORT: "0",
    FLEETLOG_METRICS_PORT: "0",
    FLEETLOG_ADMIN_KEY: adminKey,
    GITHUB_WEBHOOK_SECRET: webhookSecret,
    ...env,
  };
  const tokens = new Map([["admin", adminKey]]);
  const replica = async (hosted = services, overrides = {}) => {
    const config = configFromEnvironment({ ...environment, ...overrides });
    const host = await startHost(config, logger, await loadServices(hosted));
    let stopping;
    const stop = () => {
      stopping ??= host.stop();
      return stopping;
    };
    defer(stop);
    await eventually(host.assertReady);
    return { ...host, stop };
  };
  const stack = {
    nats,
    environment,
    replica,
    host: await replica(),
    get url() {
      return stack.host.url;
    },
    get admin() {
      return stack.as("admin");
    },
    token: (name) => tokens.get(name),
    as: (name, url = stack.url) => new Client(url, { token: tokens.get(name), retryForMs: 0 }),
    call: (name, ...rest) => request(stack.url, tokens.get(name), ...rest),
    write: (name, record, body, headers?) =>
      stack.call(name, "POST", `/v1/records/${record}/writes`, body, headers),
    rows: async (text, params?) => (await stack.admin.sql(text, { params, limit: 100_000 })).rows,
    async addKeys(...names) {
      for (const name of names) tokens.set(name, (await stack.admin.createKey(name)).token);
    },
    async addIncidents() {
      await stack.addKeys(
        "detector",
        "diagnoser",
        "remediator",
        "communicator",
        "operator",
        "responder",
      );
      await stack.admin.applyClass(incidents);
    },
    /** On the same port. */
    async restart(overrides = {}) {
      await stack.host.stop();
      stack.host = await replica(services, {
        FLEETLOG_PORT: new URL(stack.url).port,
        ...overrides,
      });
      // A connection that was kept alive to the old process fails once.
      await eventually(() => Promise.all([1, 2, 3, 4].map(() => stack.admin.whoami())));
    },
  };
  return stack;
}

export const allServices = [...serviceNames];
