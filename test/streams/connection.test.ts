import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { nkeys } from "nats";
import { configFromEnvironment } from "../../schemas/config.ts";
import { Log } from "../../streams/index.ts";
import { run } from "../../tools/dev/cache.ts";
import { freePort } from "../../tools/dev/folder.ts";
import { eventually } from "../support/eventually.ts";
import { cleanup, logger, openLog, scratchFolder, testNats } from "../support/servers.ts";

describe("the connection to NATS", () => {
  const defer = cleanup();

  function logWith(variables) {
    const log = new Log(configFromEnvironment(variables).log, logger);
    defer(() => log.close());
    return log;
  }
  const connects = (variables) => logWith(variables).nextSession(AbortSignal.timeout(20_000));
  async function isRefused(variables, why) {
    const log = logWith(variables);
    await eventually(() => assert.throws(() => log.session, why));
    await log.close();
  }

  /** Signed by itself, and so its own authority. */
  async function certificate(names) {
    const folder = await scratchFolder(defer);
    const [cert, key] = [join(folder, "tls.crt"), join(folder, "tls.key")];
    const words = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test";
    const rest = ["-addext", `subjectAltName=${names}`, "-out", cert, "-keyout", key];
    await run("openssl", [...words.split(" "), ...rest]);
    return { cert, key };
  }

  it("checks the server's certificate and name, and shows its own", async () => {
    const [server, client] = [await certificate("IP:127.0.0.1"), await certificate("DNS:client")];
    const tls = {
      cert_file: server.cert,
      key_file: server.key,
      ca_file: client.cert,
      verify: true,
    };
    const { url } = await testNats(defer, { tls });
    const trusting = { NATS_URL: url, FLEETLOG_NATS_CA_FILE: server.cert };
    const whole = {
      ...trusting,
      FLEETLOG_NATS_CERT_FILE: client.cert,
      FLEETLOG_NATS_KEY_FILE: client.key,
    };
    await connects(whole);
    await isRefused({ ...whole, FLEETLOG_NATS_CA_FILE: client.cert }, /self.signed certificate/);
    await isRefused(
      { ...whole, NATS_URL: url.replace("127.0.0.1", "localhost") },
      /does not match/,
    );
    await isRefused(trusting, /unavailable \((?!not connected yet)/);
  });

  it("sends no password in the clear once TLS is asked for, and is not let in without one", async () => {
    const { url, port } = await testNats(defer);
    await isRefused({ NATS_URL: url.replace("nats:", "tls:") }, /tls/i);
    await isRefused({ NATS_URL: `nats://127.0.0.1:${port}` }, /Authorization Violation/);
  });

  async function withCredentials(settings, content) {
    const { port, folder } = await testNats(defer, { accounts: undefined, ...settings });
    const file = join(folder, "credentials");
    await writeFile(file, content);
    await connects({ NATS_URL: `nats://127.0.0.1:${port}`, FLEETLOG_NATS_CREDS_FILE: file });
  }
  const seedOf = (pair) => Buffer.from(pair.getSeed()).toString();

  it("logs in with an NKey", async () => {
    const user = nkeys.createUser();
    const authorization = { users: [{ nkey: user.getPublicKey() }] };
    await withCredentials({ authorization }, `${seedOf(user)}\r\n`);
  });

  it("logs in with a .creds file", async () => {
    const [operator, user] = [nkeys.createOperator(), nkeys.createUser()];
    const [account, system] = [nkeys.createAccount(), nkeys.createAccount()];
    const jwt = (issuer, subject, nats) => {
      const claims = {
        iss: issuer.getPublicKey(),
        sub: subject.getPublicKey(),
        nats: { version: 2, ...nats },
      };
      const signed = [{ typ: "JWT", alg: "ed25519-nkey" }, claims]
        .map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"))
        .join(".");
      return `${signed}.${Buffer.from(issuer.sign(Buffer.from(signed))).toString("base64url")}`;
    };
    const free = { subs: -1, data: -1, payload: -1 };
    const limits = { ...free, conn: -1, disk_storage: -1, streams: -1, consumer: -1 };
    const settings = {
      authorization: undefined,
      operator: jwt(operator, operator, { type: "operator" }),
      system_account: system.getPublicKey(),
      resolver: "MEMORY",
      resolver_preload: {
        [account.getPublicKey()]: jwt(operator, account, { type: "account", limits }),
        [system.getPublicKey()]: jwt(operator, system, { type: "account" }),
      },
    };
    const block = (name, text) => `-----BEGIN ${name}-----\n${text}\n------END ${name}------\n\n`;
    const login = block("NATS USER JWT", jwt(account, user, { type: "user", ...free }));
    await withCredentials(
      settings,
      (login + block("USER NKEY SEED", seedOf(user))).replaceAll("\n", "\r\n"),
    );
  });

  it("is refused to a server that says it acknowledges before it syncs", async () => {
    const http = `127.0.0.1:${await freePort()}`;
    const jetstream = { store_dir: "nats", max_file_store: 2 ** 50 };
    const { url: NATS_URL, systemUrl } = await testNats(defer, { http, jetstream });
    const why =
      /acknowledges writes before they are on disk; set jetstream { sync_interval: always }/;
    await isRefused({ NATS_URL, FLEETLOG_NATS_MONITOR_URL: `http://${http}` }, why);
    await isRefused({ NATS_URL, FLEETLOG_NATS_SYSTEM_URL: systemUrl }, why);
    await connects({ NATS_URL, FLEETLOG_NATS_MONITOR_URL: `http://${http}/elsewhere` });
  });

  it("is refused while a stream has settings that drop events", async () => {
    const { url } = await testNats(defer);
    const { streams } = (await openLog(defer, url)).session.manager;
    for (const [change, need] of [
      [{ max_age: 86_400e9 }, /stream RECORDS could lose events: it needs no max_age\)/],
      [{ max_age: 0, max_msgs_per_subject: 10 }, /it needs no max_msgs_per_subject\)/],
      [{ max_msgs_per_subject: -1, discard: "old" }, /it needs discard new\)/],
    ]) {
      await streams.update("RECORDS", change);
      await isRefused({ NATS_URL: url }, need);
    }
  });
});
