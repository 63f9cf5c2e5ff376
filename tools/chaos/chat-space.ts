import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { json } from "node:stream/consumers";

const ackDeadlineMs = 3000;
const email = "asker@example.com";

export const executorName = "chaos";

/** The outside world: as much of Google Chat as brings messages and shows what was posted. */
export class ChatSpace {
  readonly acknowledged: string[] = [];
  /** By request id, which Google makes one message of. Each message has a space to itself. */
  readonly posts = new Map<string, { space: string; text: string }>();
  readonly #dueMs = new Map<string, number>();
  readonly #server = createServer((request, response) => {
    json(request).then(
      (body) => {
        const answer = this.#answer(new URL(request.url ?? "", "http://chat"), body as object);
        response.setHeader("content-type", "application/json").end(JSON.stringify(answer));
      },
      () => response.destroy(),
    );
  });

  /** Gives the gateway's variables. */
  async listen(folder: string): Promise<NodeJS.ProcessEnv> {
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    const url = `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
    const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
    const saved = async (name: string, content: object) => {
      await writeFile(join(folder, name), JSON.stringify(content));
      return join(folder, name);
    };
    return {
      FLEETLOG_CHAT: await saved("chat.yaml", {
        users: { asker: { googlechat: email } },
        executor: { bus: executorName },
      }),
      GOOGLE_APPLICATION_CREDENTIALS: await saved("key.json", {
        type: "service_account",
        project_id: "chaos",
        client_email: "bot@chaos.example",
        private_key: privateKey.export({ type: "pkcs8", format: "pem" }),
        token_uri: `${url}/token`,
      }),
      GOOGLE_CHAT_SUBSCRIPTION: "projects/chaos/subscriptions/chat",
      GOOGLE_CHAT_API_URL: url,
      GOOGLE_PUBSUB_API_URL: url,
    };
  }

  get waiting(): number {
    return this.#dueMs.size;
  }

  say(id: string): void {
    this.#dueMs.set(id, 0);
  }

  close(): void {
    this.#server.close().closeAllConnections();
  }

  #answer({ pathname, searchParams }: URL, body: { ackIds?: string[]; text?: string }): object {
    if (pathname.endsWith(":pull")) return { receivedMessages: this.#pull() };
    for (const id of body.ackIds ?? []) if (this.#dueMs.delete(id)) this.acknowledged.push(id);
    const requestId = searchParams.get("requestId");
    if (requestId)
      this.posts.set(requestId, { space: pathname.split("/")[3] ?? "", text: body.text ?? "" });
    return {};
  }

  #pull() {
    const due = [...this.#dueMs].filter(([, dueMs]) => dueMs < Date.now()).slice(0, 20);
    return due.map(([id]) => {
      this.#dueMs.set(id, Date.now() + ackDeadlineMs);
      const event = {
        type: "MESSAGE",
        user: { email },
        space: { name: `spaces/${id}`, spaceType: "DIRECT_MESSAGE" },
        message: { name: `spaces/${id}/messages/1`, text: id },
      };
      return {
        ackId: id,
        message: { data: Buffer.from(JSON.stringify(event)).toString("base64") },
      };
    });
  }
}
