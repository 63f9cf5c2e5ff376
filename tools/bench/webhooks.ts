import { fork } from "node:child_process";
import { createHmac, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createRequire } from "node:module";
import { cached, run } from "../dev/cache.ts";
import { compare } from "./compare.ts";
import { peerDatabase } from "./peer-database.ts";
import { Subject } from "./subject.ts";

const probotPackage = "probot@14.3.2";
const table =
  "create table deliveries (id text primary key, event text, payload jsonb compression lz4)";

async function startProbot(subject: Subject) {
  const env = {
    PROBOT_FOLDER: await cached(probotPackage, async (folder) => {
      await run("npm", ["install", "--ignore-scripts", "--prefix", folder, probotPackage]);
    }),
    DATABASE_URL: await peerDatabase(subject, table),
    WEBHOOK_SECRET: subject.dev.webhookSecret,
  };
  const child = fork(new URL("./probot-server.js", import.meta.url), { env });
  const [port] = await once(child, "message");
  return { child, url: `http://127.0.0.1:${port}` };
}

/** GitHub's own examples of about 12 KB, signed, each sent under a new delivery id. */
export function webhooks(): Promise<void> {
  const kinds: { name: string; examples: object[] }[] = createRequire(import.meta.url)(
    "@octokit/webhooks-examples",
  );
  return Subject.use(async (subject) => {
    const deliveries = kinds
      .flatMap(({ name, examples }) =>
        examples.map((example) => ({ name, body: JSON.stringify(example) })),
      )
      .filter(({ body }) => body.length > 11_000 && body.length < 13_000 && /^[ -~]*$/.test(body))
      .map(({ name, body }) => {
        const signature = createHmac("sha256", subject.dev.webhookSecret)
          .update(body)
          .digest("hex");
        return {
          body,
          headers: `x-github-event: ${name}\r\nx-hub-signature-256: sha256=${signature}\r\n`,
        };
      });
    let sent = 0;
    const sendersTo = async (url: string) =>
      (await subject.callers(64, url)).map((call) => () => {
        const { body, headers } = deliveries[sent++ % deliveries.length] ?? {};
        return call("/webhooks/github", body, `${headers}x-github-delivery: ${randomUUID()}\r\n`);
      });
    const probot = await startProbot(subject);
    try {
      const peers = { "Probot, with one insert": await sendersTo(probot.url) };
      await compare(
        "12 KB webhooks, 64 at a time",
        subject,
        await sendersTo(subject.dev.url),
        peers,
      );
    } finally {
      probot.child.kill();
    }
  });
}
