import { createHash, createHmac, randomBytes, randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { Failure, found } from "./answers.ts";
import { App, appRoutes } from "./app.ts";
import { httpBackend } from "./git.ts";
import { Repository } from "./repository.ts";
import { repositoryRoutes } from "./routes.ts";
import { repositoryShape, userShape } from "./shapes.ts";

const underRepository = ([route, handler]) => [
  route.replace(" ", " /repos/{owner}/{repo}"),
  handler,
];

export const routes = [
  ...Object.entries(appRoutes),
  ...Object.entries(repositoryRoutes).map(underRepository),
].map(([route, handler]) => {
  const pattern = new RegExp(`^${route.replace(/{(\w+)}/g, "(?<$1>[^/]+)")}$`);
  return { route, pattern, handler };
});

const gitPath = /^\/([^/]+\/[^/]+)\.git(\/.+)$/;

/** GitHub, with repositories given as `{ "acme/infra": { "path": "content" } }`. */
export async function startGithub(defer, repositories = { "acme/infra": { "README.md": "Hi\n" } }) {
  const github = new Github();
  github.folder = await mkdtemp(join(tmpdir(), "fleetlog-github-"));
  const server = createServer((request, response) => github.serve(request, response));
  server.keepAliveTimeout = 0;
  await once(server.listen(0, "127.0.0.1"), "listening");
  github.url = `http://127.0.0.1:${server.address().port}`;
  defer(async () => {
    github.sendWebhooksTo(undefined);
    server.close().closeAllConnections();
    await rm(github.folder, { recursive: true, force: true, maxRetries: 5 });
  });
  for (const [name, files] of Object.entries(repositories)) github.addRepository(name, files);
  return github;
}

/** A pattern is tried on such text as `POST /repos/acme/infra/issues/1/comments`. */
class Github {
  app = new App();
  repositories = [];
  tokens = new Map();
  /** Acts as the App's account, everywhere and for ever. */
  token = this.tokenFor(this.app.login);
  /** `{ line, method, path, query, body, login, status, route, answer }`, git's included. */
  requests = [];
  /** `{ id, event, payload, status }` */
  deliveries = [];
  /** The primary limit, which a 304 does not count against. */
  quota = { remaining: 1_000_000, resetMs: Date.now() + 3_600_000 };
  #aheadMs = 0;
  #serial = 1000;
  #faults = [];
  #webhook;
  #delivering = Promise.resolve();

  /** Points a stack here, with polls off. */
  get env() {
    return {
      FLEETLOG_REPOSITORIES: this.repositories.map((repo) => repo.name).join(),
      FLEETLOG_GITHUB_API_URL: this.url,
      FLEETLOG_GITHUB_TOKEN: this.token,
      FLEETLOG_GITHUB_PACE_MS: "0",
      FLEETLOG_GITHUB_POLL_SECONDS: "0",
    };
  }

  get nowMs() {
    return Date.now() + this.#aheadMs;
  }

  get now() {
    return new Date(this.nowMs).toISOString().replace(/\.\d+/, "");
  }

  /** The lines of the requests that asked to change a repository. */
  get writes() {
    const lines = this.requests.map(({ line }) => line);
    return lines.filter((line) => !/^GET |^POST \/(graphql|app\/)|upload-pack$/.test(line));
  }

  advance(seconds) {
    this.#aheadMs += seconds * 1000;
  }

  nextId() {
    return ++this.#serial;
  }

  addRepository(name, files = { "README.md": "Hi\n" }) {
    const repo = new Repository(this, name);
    this.repositories.push(repo);
    repo.push("main", files, { message: "Begin" });
    return repo;
  }

  repository(name = this.repositories[0].name) {
    return this.repositories.find((repo) => repo.name.toLowerCase() === name.toLowerCase());
  }

  tokenFor(login) {
    const token = `ghp_${randomBytes(18).toString("hex")}`;
    this.tokens.set(token, { login });
    return token;
  }

  /** Awaits `act` before the next matching requests are served. It may throw a `Failure`. */
  before(pattern, act, times = 1) {
    return this.#addFault({ pattern, times, before: act });
  }

  /** Awaits `act` once they have taken effect, before their reply is sent. */
  after(pattern, act, times = 1) {
    return this.#addFault({ pattern, times, after: act });
  }

  /** Acts, and then hangs up. Like the other faults, it returns a function that ends it early. */
  loseReply(pattern, times = 1) {
    return this.after(pattern, (response) => response.destroy(), times);
  }

  fail(pattern, status = 500, times = 1, { message = "Failure", headers = {} } = {}) {
    const refuse = () => Promise.reject(new Failure(status, message, undefined, headers));
    return this.before(pattern, refuse, times);
  }

  /** The `primary` limit holds for `seconds`. A `secondary` one refuses the next API requests. */
  limit(kind, { seconds = 1, times = 1, pattern = / \/repos\// } = {}) {
    if (kind === "primary") {
      this.quota = { remaining: 0, resetMs: Date.now() + seconds * 1000 };
      return () => Object.assign(this.quota, { resetMs: 0 });
    }
    const message = "You have exceeded a secondary rate limit. Please wait a few minutes.";
    return this.fail(pattern, 403, times, { message, headers: { "retry-after": `${seconds}` } });
  }

  /** Without a URL, webhooks are missed. */
  sendWebhooksTo(url, secret = "the-webhook-secret-of-these-tests") {
    this.#webhook = url && { url, secret };
  }

  /** Resolves once every webhook so far has been answered. */
  delivered() {
    return this.#delivering;
  }

  announce(repo, by, event, content) {
    if (!this.#webhook) return;
    const payload = { ...content(), repository: repositoryShape(repo), sender: userShape(by) };
    const delivery = { id: randomUUID(), event, payload };
    this.deliveries.push(delivery);
    void this.redeliver(delivery);
  }

  redeliver(delivery) {
    const { url, secret } = this.#webhook;
    const body = JSON.stringify(delivery.payload);
    const headers = {
      "content-type": "application/json",
      "x-github-event": delivery.event,
      "x-github-delivery": delivery.id,
      "x-hub-signature-256": `sha256=${createHmac("sha256", secret).update(body).digest("hex")}`,
    };
    const send = async () => {
      const response = await fetch(`${url}/webhooks/github`, { method: "POST", headers, body });
      await response.text();
      delivery.status = response.status;
    };
    this.#delivering = this.#delivering.then(send).catch(() => {});
    return this.#delivering;
  }

  async serve(request, response) {
    const url = new URL(request.url, this.url);
    const line = `${request.method} ${url.pathname}`;
    const query = Object.fromEntries(url.searchParams);
    const seen = { line, method: request.method, path: url.pathname, query };
    const bytes = await buffer(request).catch(() => undefined);
    if (!bytes) return;
    this.requests.push(seen);
    const faults = this.#faults.filter((fault) => fault.pattern.test(line) && fault.times-- > 0);
    const [status, body, headers] = await (async () => {
      for (const fault of faults) await fault.before?.(seen);
      const serve = gitPath.test(url.pathname) ? this.#git : this.#api;
      return serve.call(this, request, url, bytes, seen);
    })().catch((error) => error.answer ?? [500, { message: error.stack }]);
    seen.status = status;
    for (const fault of faults) await fault.after?.(response);
    response
      .writeHead(status, {
        date: new Date(this.nowMs).toUTCString(),
        ...(!Buffer.isBuffer(body) && { "content-type": "application/json; charset=utf-8" }),
        ...headers,
      })
      .end(Buffer.isBuffer(body) ? body : JSON.stringify(body));
  }

  #addFault(fault) {
    this.#faults.push(fault);
    return () => Object.assign(fault, { times: 0 });
  }

  #grantOf(token) {
    const grant = this.tokens.get(token);
    if (grant && !(grant.expiresMs <= this.nowMs)) return grant;
    throw new Failure(401, "Bad credentials", undefined, { "www-authenticate": "Basic" });
  }

  #reach(grant, name, permission, writes) {
    const repo = found(this.repository(name));
    found(grant.repositories?.includes(repo.name) ?? true);
    const level = grant.permissions ? grant.permissions[permission] : "write";
    if (permission === "metadata" || level === "write" || (level && !writes)) return repo;
    throw new Failure(403, "Resource not accessible by integration");
  }

  async #git(request, url, bytes, seen) {
    const [, name, path] = gitPath.exec(url.pathname);
    const basic = Buffer.from(request.headers.authorization?.split(" ")[1] ?? "", "base64");
    const grant = this.#grantOf(basic.toString().split(":")[1]);
    seen.login = grant.login;
    const repo = this.#reach(grant, name, "contents", url.href.endsWith("receive-pack"));
    const answer = await httpBackend(repo.folder, path, request, url, bytes);
    if (path === "/git-receive-pack") repo.refsMoved(grant.login);
    return answer;
  }

  #api(request, url, bytes, seen) {
    const token = request.headers.authorization?.split(" ")[1];
    seen.body = bytes.length > 0 ? JSON.parse(bytes) : {};
    if (seen.line === "POST /graphql") {
      const { login } = this.#grantOf(token);
      return [200, { data: { viewer: { login, databaseId: userShape(login).id } } }];
    }
    const { route, pattern, handler } = found(routes.find((one) => one.pattern.test(seen.line)));
    const named = Object.entries(pattern.exec(seen.line).groups);
    const params = Object.fromEntries(named.map(([key, text]) => [key, decodeURIComponent(text)]));
    const call = { github: this, url, params, query: seen.query, body: seen.body };
    if (route in appRoutes) this.app.checkJwt(token, this.nowMs);
    else {
      const grant = this.#grantOf(token);
      const part = route.split("/")[4];
      const permission = { pulls: "pull_requests", issues: "issues", labels: "issues" }[part];
      const name = `${params.owner}/${params.repo}`;
      call.repo = this.#reach(grant, name, permission ?? "metadata", seen.method !== "GET");
      call.login = seen.login = grant.login;
    }
    return this.#metered(request, () => {
      const answer = handler(call);
      Object.assign(seen, { route, answer: answer[1] });
      return answer;
    });
  }

  #metered(request, handle) {
    const { quota } = this;
    if (quota.resetMs <= Date.now()) {
      Object.assign(quota, { remaining: 1_000_000, resetMs: Date.now() + 3_600_000 });
    }
    const limits = () => ({
      "x-ratelimit-remaining": `${quota.remaining}`,
      "x-ratelimit-reset": `${Math.ceil(quota.resetMs / 1000)}`,
    });
    if (quota.remaining === 0)
      throw new Failure(403, "API rate limit exceeded", undefined, limits());
    const [status, body, headers] = handle();
    const etag = `W/"${createHash("sha256").update(JSON.stringify(body)).digest("hex")}"`;
    if (request.headers["if-none-match"] === etag) return [304, undefined, { etag, ...limits() }];
    quota.remaining -= 1;
    return [status, body, { ...headers, etag, ...limits() }];
  }
}
