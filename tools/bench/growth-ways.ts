import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { Client as McpClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { packagePath } from "../../services/runtime/package.ts";
import type { Client } from "../client/client.ts";
import type { Subject } from "./subject.ts";

interface Calls {
  HTTP: [path: string, body?: object];
  CLI: [program: "fleetlog" | "kslate", ...words: string[]];
  MCP: [tool: string, input: Record<string, unknown>];
  TypeScript: (client: Client) => Promise<unknown>;
  /** An expression, with `client` and `Write` in scope. */
  Python: string;
}

export type Way = keyof Calls;
export const wayNames: Way[] = ["HTTP", "CLI", "MCP", "TypeScript", "Python"];

/** One feature by each way that offers it. An endless answer is read `until` it has this text. */
export type Ways = Partial<Calls> & { until?: string };

const evaluator = `
import os, sys
from kslate import Client, Write
client = Client(os.environ["FLEETLOG_URL"], os.environ["FLEETLOG_TOKEN"], retry_for=0)
for line in sys.stdin:
    eval(line)
    print(flush=True)
`;

const scriptOf = (program: string) => packagePath("dist", "tools", "cli", `${program}.js`);

/** Gives the end of what was read. */
async function read(chunks: AsyncIterable<Uint8Array> | null, until?: string): Promise<string> {
  let end = "";
  for await (const chunk of chunks ?? []) {
    end = end.slice(-200) + Buffer.from(chunk).toString("latin1");
    if (until && end.includes(until)) return end;
  }
  if (until) throw new Error(`the answer ended before "${until}"`);
  return end;
}

export async function runCommand([program, ...words]: Calls["CLI"], env = {}, until?: string) {
  const child = spawn(process.execPath, [scriptOf(program), ...words], {
    env,
    stdio: ["ignore", "pipe", "inherit"],
  });
  const exited = once(child, "exit");
  const end = await read(child.stdout, until).finally(() => until && child.kill());
  const [code] = await exited;
  if (code && !until) throw new Error(`${program} ${words[0]} exited with ${code}: ${end}`);
}

/** Every way into one server, as its admin. A call that is refused throws. */
export async function openWays({ admin, dev }: Subject, cleanup: AsyncDisposableStack) {
  const token = dev.keys.admin ?? "";
  const env = { FLEETLOG_URL: dev.url, FLEETLOG_TOKEN: token };
  const headers = {
    authorization: `Bearer ${token}`,
    "content-type": "application/json",
    "a2a-version": "1.0",
  };

  const args = [scriptOf("fleetlog"), "mcp"];
  const bridge = new StdioClientTransport({ command: process.execPath, args, env });
  const mcp = cleanup.adopt(new McpClient({ name: "bench", version: "1" }), (one) => one.close());
  await mcp.connect(bridge);

  const python = cleanup.use(
    spawn("python3", ["-B", "-c", evaluator], {
      env: { ...process.env, ...env, PYTHONPATH: packagePath("tools", "python") },
      stdio: ["pipe", "pipe", "inherit"],
    }),
  );
  const evaluated = createInterface(python.stdout)[Symbol.asyncIterator]();

  const callers: { [W in Way]: (call: Calls[W], until?: string) => Promise<unknown> } = {
    async HTTP([path, body], until) {
      const request = { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) };
      const response = await fetch(dev.url + path, request);
      const end = await read(response.body, until);
      // JSON-RPC refuses with a 200.
      if (!response.ok || end.includes('"error":{"code"')) throw new Error(`${path}: ${end}`);
    },
    CLI: (words, until) => runCommand(words, env, until),
    async MCP([name, input]) {
      const { isError, content } = await mcp.callTool({ name, arguments: input });
      if (isError) throw new Error(`${name}: ${JSON.stringify(content)}`);
    },
    TypeScript: (call) => call(admin),
    async Python(expression) {
      python.stdin.write(`${expression}\n`);
      if ((await evaluated.next()).done) throw new Error(`Python failed on ${expression}`);
    },
  };
  return {
    call: <W extends Way>(way: W, ways: Ways) => callers[way](ways[way] as Calls[W], ways.until),
    pids: { "fleetlog dev": dev.pid, "fleetlog mcp": bridge.pid, "a Python client": python.pid },
  };
}
