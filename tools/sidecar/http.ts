import { once } from "node:events";
import { type IncomingMessage, request as plain } from "node:http";
import { request as secure } from "node:https";
import { type Ask, boundedText } from "./protocol.ts";

/** Not `fetch`, which gives up on an answer after five minutes whatever the caller allows. */
export function askHttp(url: URL, headers: Record<string, string>): Ask {
  return async (question, signal) => {
    const request = (url.protocol === "https:" ? secure : plain)(url, {
      method: "POST",
      headers: { ...headers, "content-type": "application/json", "idempotency-key": question.key },
      signal,
    });
    // A failure after the answer has begun also ends the reading of it.
    request.on("error", () => {}).end(JSON.stringify(question));
    const [response] = (await once(request, "response")) as [IncomingMessage];
    const text = await boundedText(response);
    if (Math.floor((response.statusCode ?? 0) / 100) === 2) return text;
    throw new Error(`the agent answered ${response.statusCode}: ${text.slice(0, 200)}`);
  };
}
