import { type Check, type Diagnosis, diagnosisOf } from "../../schemas/doctor.ts";
import { messageOf } from "../../schemas/errors.ts";
import { version } from "../../services/runtime/package.ts";
import { ApiError, Client } from "../client/client.ts";
import { plain, show } from "./output.ts";
import { type Common, connect } from "./program.ts";

type Options = Common & { live?: boolean };

const serverVariables = ["FLEETLOG_CONFIG", "NATS_URL", "NATS_URL_FILE"];

function ask(client: Client, { live }: Options): Promise<Diagnosis> {
  return client.call({ path: "/v1/doctor", query: { live }, timeoutMs: 60_000 });
}

function serverCheck(error: unknown): Check {
  const { status, code } = error instanceof ApiError ? error : { status: 0, code: "" };
  const first = code === "LOG_UNAVAILABLE" ? "it cannot check your key without NATS" : "start it";
  const fix = [401, 403].includes(status)
    ? "use a key with the operate grant"
    : `${first}. To check NATS and Postgres directly, run doctor where the server's settings are`;
  return { name: "server", status: "fail", detail: messageOf(error), fix };
}

/** Where a server's own settings are at hand, they tell what the server itself cannot. */
async function diagnose(options: Options): Promise<Diagnosis> {
  const atServer = serverVariables.some((name) => process.env[name]);
  try {
    return await ask(connect(options), options);
  } catch (error) {
    if (!atServer) return diagnosisOf(version, [serverCheck(error)]);
    const { ownConfig, examineDirectly } = await import("./diagnose-directly.ts");
    const config = await ownConfig();
    if (!("log" in config)) return diagnosisOf(version, [config]);
    let failure = error;
    if (config.adminKey && !process.env.FLEETLOG_URL) {
      const host = /^(0\.0\.0\.0|::)$/.test(config.host) ? "127.0.0.1" : config.host;
      const url = `http://${host.includes(":") ? `[${host}]` : host}:${config.port}`;
      try {
        return await ask(new Client(url, { token: config.adminKey, retryForMs: 0 }), options);
      } catch (error) {
        failure = error;
      }
    }
    return diagnosisOf(version, [serverCheck(failure), ...(await examineDirectly(config))]);
  }
}

function forPeople({ checks }: Diagnosis): string {
  const width = Math.max(...checks.map(({ name }) => plain(name).length));
  const lines = checks.flatMap(({ name, status, detail, fix }) => [
    `${(status === "ok" ? status : status.toUpperCase()).padEnd(4)}  ${plain(name).padEnd(width)}  ${plain(detail)}`,
    ...(fix && status !== "ok" ? [`${" ".repeat(width + 8)}Fix: ${plain(fix)}`] : []),
  ]);
  const count = (status: string) => checks.filter((check) => check.status === status).length;
  return [
    ...lines,
    `\n${count("ok")} ok, ${count("warn")} to look at, ${count("fail")} failed`,
  ].join("\n");
}

export async function doctorCommand(options: Options): Promise<void> {
  const diagnosis = await diagnose(options);
  await show(options, diagnosis, forPeople);
  if (diagnosis.status === "fail") process.exitCode = 1;
}
