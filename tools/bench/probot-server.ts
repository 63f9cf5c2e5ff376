import { createServer, type RequestListener } from "node:http";
import { createRequire } from "node:module";
import type { AddressInfo } from "node:net";
import pg from "pg";

interface App {
  onAny(handler: (event: { id: string; name: string; payload: unknown }) => Promise<unknown>): void;
}

interface ProbotModule {
  Probot: new (options: object) => unknown;
  createNodeMiddleware(load: (app: App) => void, options: object): Promise<RequestListener>;
}

const { PROBOT_FOLDER, DATABASE_URL, WEBHOOK_SECRET: secret } = process.env;
const { Probot, createNodeMiddleware }: ProbotModule = createRequire(`${PROBOT_FOLDER}/`)("probot");

const pool = new pg.Pool({ connectionString: DATABASE_URL, max: 32 });
const text = "insert into deliveries values ($1, $2, $3) on conflict do nothing";
const store = (app: App) =>
  app.onAny(({ id, name, payload }) =>
    pool.query({ name: "store", text, values: [id, name, JSON.stringify(payload)] }),
  );
// It never calls GitHub, and has no address at which it could.
const probot = new Probot({
  secret,
  githubToken: "unused",
  baseUrl: "http://127.0.0.1:9",
  logLevel: "error",
});
const middleware = await createNodeMiddleware(store, { probot, webhooksPath: "/webhooks/github" });
const server = createServer(middleware).listen(0, "127.0.0.1", () =>
  process.send?.((server.address() as AddressInfo).port),
);
server.keepAliveTimeout = 0;
