import { createHmac, randomUUID } from "node:crypto";
import { createRequire } from "node:module";
import { describe, drive } from "./load.ts";
import { Subject } from "./subject.ts";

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
    const senders = (await subject.callers(64)).map((call) => () => {
      const { body, headers } = deliveries[sent++ % deliveries.length] ?? {};
      return call("/webhooks/github", body, `${headers}x-github-delivery: ${randomUUID()}\r\n`);
    });
    await drive(senders, { seconds: 2 });
    const measured = await drive(senders, { seconds: 8 });
    const lag = (await subject.settle()).toFixed(1);
    console.log(`12 KB webhooks, 64 at a time\n  ${describe(measured)}; SQL caught up in ${lag} s`);
  });
}
