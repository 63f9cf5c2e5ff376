import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { ErrorCode, isJSONRPCRequest } from "@modelcontextprotocol/sdk/types.js";
import { messageOf } from "../../schemas/errors.ts";
import { note } from "./output.ts";
import { type Common, connection } from "./program.ts";

/** Passes messages between standard I/O and the server's `/mcp`, so that it has the same tools. */
export async function mcpCommand(options: Common): Promise<void> {
  const { url, token } = connection(options);
  const local = new StdioServerTransport();
  const remote = new StreamableHTTPClientTransport(new URL(`${url.replace(/\/+$/, "")}/mcp`), {
    fetch(target, init) {
      const headers = new Headers(init?.headers);
      headers.set("authorization", `Bearer ${token()}`);
      return fetch(target, { ...init, headers });
    },
  });
  remote.onmessage = (message) => void local.send(message);
  local.onerror = (error) => note(messageOf(error));
  local.onmessage = (message) => {
    remote.send(message).catch((cause) => {
      if (!isJSONRPCRequest(message)) return;
      const error = { code: ErrorCode.InternalError, message: `${url}: ${messageOf(cause)}` };
      return local.send({ jsonrpc: "2.0", id: message.id, error });
    });
  };
  await remote.start();
  await local.start();
}
