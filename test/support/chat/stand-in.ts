import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { WebSocketServer } from "ws";

/**
 * What the three platforms' stand-ins share. `posts` is what people would see. A test can have the
 * next posts `fail` with a 500, be `limited` for a second, or be acted on while `onPost` decides
 * whether the answer is ever sent.
 */
export class StandIn {
  posts = [];
  reactions = new Map();
  fail = false;
  limited = 0;
  limitedAtMs = 0;
  onPost = () => true;
  serial = 0;

  static async start(defer, folder) {
    const standIn = new this();
    const server = createServer(async (request, response) => {
      const answer = await standIn.answer(
        request,
        new URL(request.url, standIn.url),
        await text(request),
      );
      if (!answer) return;
      const [status, body, headers] = answer;
      response
        .writeHead(status, { "content-type": "application/json", ...headers })
        .end(status === 204 ? undefined : JSON.stringify(body));
    });
    standIn.sockets = new WebSocketServer({ server }).on("connection", (socket) =>
      standIn.connected(socket.on("error", () => {})),
    );
    await once(server.listen(0, "127.0.0.1"), "listening");
    standIn.url = `http://127.0.0.1:${server.address().port}`;
    standIn.env = await standIn.environment(folder);
    defer(() => {
      for (const socket of standIn.sockets.clients) socket.terminate();
      clearInterval(standIn.timer);
      server.close().closeAllConnections();
    });
    return standIn;
  }

  /** A refusal of a post, if one is due. */
  refusal(limitedBody) {
    if (this.fail) return [500, {}];
    if (this.limited === 0) return undefined;
    this.limited -= 1;
    this.limitedAtMs = Date.now();
    return [429, limitedBody, { "retry-after": "1" }];
  }

  posted(post, answer) {
    this.posts.push({ ...post, atMs: Date.now() });
    return this.onPost(post) ? [200, answer] : undefined;
  }

  reactionsOn(ref) {
    if (!this.reactions.has(ref)) this.reactions.set(ref, new Set());
    return this.reactions.get(ref);
  }

  texts(thread?) {
    return this.posts
      .filter((post) => thread === undefined || post.thread === thread)
      .map((post) => post.text);
  }
}
