import { hash } from "node:crypto";
import { readFile } from "node:fs/promises";
import type { FastifyReply, FastifyRequest } from "fastify";
import type { Http } from "../../runtime/http.ts";
import { packagePath } from "../../runtime/package.ts";

const assets = {
  "main.js": "text/javascript",
  "main.css": "text/css",
  "icon.svg": "image/svg+xml",
};

const policy = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  // With no policy allowed, the browser refuses to parse any string as markup or script.
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
].join("; ");

const headers = {
  "content-security-policy": policy,
  "x-content-type-options": "nosniff",
  "referrer-policy": "no-referrer",
  "cross-origin-opener-policy": "same-origin",
  "cache-control": "no-cache",
};

function sender(name: string, type: string) {
  let file: { body: Buffer; etag: string } | undefined;
  return async (request: FastifyRequest, reply: FastifyReply) => {
    if (!file) {
      const body = await readFile(packagePath("dist", "console", name));
      file = { body, etag: `"${hash("sha256", body, "base64url")}"` };
    }
    reply.headers({ ...headers, etag: file.etag });
    if (request.headers["if-none-match"]?.includes(file.etag)) return reply.code(304).send();
    return reply.type(`${type}; charset=utf-8`).send(file.body);
  };
}

/** Every other path is a deep link, which the page itself makes sense of. */
export function fileRoutes(http: Http): void {
  const route = { config: { access: "public" }, schema: { hide: true } } as const;
  for (const [name, type] of Object.entries(assets))
    http.get(`/console/assets/${name}`, route, sender(name, type));
  const page = sender("index.html", "text/html");
  for (const path of ["/console", "/console/*"]) http.get(path, route, page);
}
