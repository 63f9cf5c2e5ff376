import { readFileSync } from "node:fs";
import { Command, InvalidArgumentError } from "commander";
import { version } from "../../services/runtime/package.ts";
import { ApiError, Client } from "../client/client.ts";
import { type DevFile, devFilePath, devFolder } from "../dev/dev-file.ts";
import { note, print } from "./output.ts";

export interface Common {
  json?: boolean;
  as?: string;
}

export function createProgram(name: string, description: string): Command {
  return new Command(name)
    .description(description)
    .version(version)
    .addHelpText(
      "after",
      "\nThe server is FLEETLOG_URL, with FLEETLOG_TOKEN; or else the one that fleetlog dev runs\n" +
        "in FLEETLOG_DATA (default: .fleetlog).",
    );
}

/** A command that calls the server. */
export function clientCommand(parent: Command, name: string, description: string): Command {
  return parent
    .command(name)
    .description(description)
    .option("--json", "print JSON")
    .option("--as <key>", "with fleetlog dev: use this key of dev.json instead of admin");
}

/** A file is read for each request, because Kubernetes replaces a projected token in place. */
function givenToken(): (() => string) | undefined {
  const { FLEETLOG_TOKEN: token, FLEETLOG_TOKEN_FILE: file } = process.env;
  if (token) return () => token.trim();
  return file ? () => readFileSync(file, "utf8").trim() : undefined;
}

/** Whether the user has left it to the command to choose among the dev folder's keys. */
export function usesDevKeys({ as }: Common): boolean {
  return !as && !process.env.FLEETLOG_URL && !givenToken();
}

export function connection({ as }: Common): { url: string; token: () => string } {
  const url = process.env.FLEETLOG_URL;
  const token = givenToken();
  if (url) {
    // A dev key must not be sent to a server that the dev folder does not name.
    if (as) throw new Error("--as is for fleetlog dev; with FLEETLOG_URL, set FLEETLOG_TOKEN");
    if (!token) throw new Error("FLEETLOG_URL is set, so FLEETLOG_TOKEN is needed too");
    return { url, token };
  }
  const path = devFilePath(devFolder());
  let dev: DevFile;
  try {
    dev = JSON.parse(readFileSync(path, "utf8"));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ENOENT") throw error;
    throw new Error(`no server: ${path} is missing. Run fleetlog dev, or set FLEETLOG_URL`);
  }
  const key = new Map(Object.entries(dev.keys)).get(as ?? "admin");
  if (!key) throw new Error(`--as: expected one of ${Object.keys(dev.keys).join(", ")}`);
  return { url: dev.url, token: (!as && token) || (() => key) };
}

export function connect(options: Common): Client {
  const { url, token } = connection(options);
  return new Client(url, { token, retryForMs: 0 });
}

export function wholeNumber(text: string): number {
  if (!/^\d{1,15}$/.test(text)) throw new InvalidArgumentError("Expected a whole number.");
  return Number(text);
}

/** For an option that may be repeated, or hold several values with commas. */
export function several(text: string, earlier: string[] = []): string[] {
  return [...earlier, ...text.split(",")];
}

/** Fires on the first Ctrl-C or SIGTERM. npm passes on a copy of each, so more change nothing. */
export function stopSignal(): AbortSignal {
  const stop = new AbortController();
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => stop.abort());
  return stop.signal;
}

export async function runProgram(program: Command): Promise<void> {
  // `| head` has seen enough.
  process.stdout.on("error", (error: NodeJS.ErrnoException) =>
    process.exit(error.code === "EPIPE" ? 0 : 1),
  );
  let json = false;
  program.hook("preAction", (_, command) => {
    json = Boolean(command.opts().json);
  });
  try {
    await program.parseAsync();
  } catch (error) {
    if (json && error instanceof ApiError) await print(JSON.stringify(error.body));
    note(`${program.name()}: ${error instanceof Error ? error.message : error}`);
    process.exitCode ||= 1;
  }
}
