import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

const key = "the-model-key-of-these-tests";

/** What OpenAI refuses a request for, if anything. */
function faultOf({ messages, tools = [] }) {
  let owed = [];
  for (const { role, tool_calls: calls = [], tool_call_id: id, content } of messages) {
    if (role === "tool" ? owed.shift() !== id : owed.length > 0)
      return "a tool call lacks its result";
    if (content === null && calls.length === 0) return "content is null";
    for (const call of calls) JSON.parse(call.function.arguments);
    owed = [...owed, ...calls.map(({ id }) => id)];
  }
  if (owed.length > 0) return "a tool call lacks its result";
  const bad = tools.find(
    ({ function: { name, parameters } }) =>
      !/^[\w-]{1,64}$/.test(name) || parameters.type !== "object",
  );
  return bad && `the tool ${bad.function.name} is malformed`;
}

function* deltasOf({ text = "", calls = [] }, serial) {
  yield { role: "assistant", content: "" };
  for (const content of text.match(/.{1,400}?(?:\s|$)|.{1,400}/gs) ?? []) yield { content };
  for (const [index, [name, input]] of calls.entries()) {
    const whole = typeof input === "string" ? input : JSON.stringify(input ?? {});
    yield {
      tool_calls: [
        {
          index,
          id: `call_${serial}_${index}`,
          type: "function",
          function: { name, arguments: "" },
        },
      ],
    };
    for (const piece of [whole.slice(0, 5), whole.slice(5)])
      yield { tool_calls: [{ index, function: { arguments: piece } }] };
  }
}

/**
 * A streaming chat-completions endpoint. `script(request)` gives text; or `{text, calls}`, with each
 * call as `[name, input]`; or `{status, headers, error}`. With `cut` the stream breaks off.
 */
export async function scriptedModel(defer, script = (_request): unknown => "OK") {
  const model = { script, requests: [], env: {} };
  const server = createServer(async (request, response) => {
    const refuse = (status, error, headers = {}) =>
      response
        .writeHead(status, { "content-type": "application/json", ...headers })
        .end(JSON.stringify({ error }));
    if (request.url !== "/v1/chat/completions") return refuse(404, { message: "no such path" });
    const given = request.headers.authorization.slice("Bearer ".length);
    if (given !== key) return refuse(401, { message: `Incorrect API key provided: ${given}` });
    const body = await json(request);
    if (faultOf(body)) return refuse(400, { message: faultOf(body) });
    const of = (role) =>
      body.messages.filter((one) => one.role === role).map(({ content }) => content);
    const seen = {
      ...body,
      system: of("system")[0],
      said: of("user"),
      results: of("tool"),
      atMs: Date.now(),
      headers: request.headers,
      closed: once(response, "close"),
    };
    const serial = model.requests.push(seen);
    const scripted = await model.script(seen);
    const answer = typeof scripted === "string" ? { text: scripted } : scripted;
    if (answer.status)
      return refuse(answer.status, answer.error ?? { message: "no" }, answer.headers);
    const send = (rest) =>
      response.write(
        `data: ${JSON.stringify({ id: `c${serial}`, object: "chat.completion.chunk", created: 1, model: body.model, ...rest })}\n\n`,
      );
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (const delta of deltasOf(answer, serial))
      send({ choices: [{ index: 0, delta, finish_reason: null }] });
    if (answer.cut) return response.end();
    send({
      choices: [{ index: 0, delta: {}, finish_reason: answer.calls ? "tool_calls" : "stop" }],
    });
    const { usage = { prompt_tokens: 100, completion_tokens: 10 } } = answer;
    if (usage && body.stream_options?.include_usage) send({ choices: [], usage });
    response.end("data: [DONE]\n\n");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  defer(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${server.address().port}/v1`;
  model.env = { FLEETLOG_MODEL_URL: url, FLEETLOG_MODEL: "scripted", FLEETLOG_MODEL_KEY: key };
  return model;
}
