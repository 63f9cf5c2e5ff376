import { execFileSync, spawn } from "node:child_process";
import { buffer } from "node:stream/consumers";

const environment = {
  PATH: process.env.PATH,
  GIT_CONFIG_NOSYSTEM: "1",
  GIT_CONFIG_GLOBAL: "/dev/null",
  GIT_AUTHOR_NAME: "GitHub",
  GIT_AUTHOR_EMAIL: "noreply@github.com",
  GIT_COMMITTER_NAME: "GitHub",
  GIT_COMMITTER_EMAIL: "noreply@github.com",
};

export function git(cwd, args, input?) {
  const options = { cwd, input, env: environment, stdio: "pipe", maxBuffer: 2 ** 30 };
  return execFileSync("git", args, options).toString();
}

/** A file's content is text, bytes, `{ link }` or, to delete it, null. */
export function importCommit(folder, { ref, parent, files, by, message, timeMs }) {
  const data = (content) => [`data ${Buffer.byteLength(content)}\n`, content, "\n"];
  const parts = [
    `commit ${ref}\ncommitter ${by} <${by}@users.noreply.github.com> ${Math.floor(timeMs / 1000)} +0000\n`,
    ...data(message),
    parent ? `from ${parent}\n` : "",
    ...Object.entries(files).flatMap(([path, content]) => {
      if (content === null) return [`D ${JSON.stringify(path)}\n`];
      const mode = typeof content.link === "string" ? 120000 : 100644;
      return [
        `M ${mode} inline ${JSON.stringify(path)}\n`,
        ...data(mode === 120000 ? content.link : content),
      ];
    }),
  ];
  const stream = Buffer.concat(parts.map((part) => Buffer.from(part)));
  git(folder, ["fast-import", "--quiet", "--force"], stream);
}

/** Git's smart HTTP protocol, answered by git itself. */
export async function httpBackend(folder, path, request, url, body) {
  const settings = ["uploadpack.allowAnySHA1InWant=true", "receive.autogc=false"];
  const child = spawn("git", [...settings.flatMap((setting) => ["-c", setting]), "http-backend"], {
    stdio: ["pipe", "pipe", "ignore"],
    env: {
      ...environment,
      GIT_PROJECT_ROOT: folder,
      GIT_HTTP_EXPORT_ALL: "1",
      GIT_PROTOCOL: request.headers["git-protocol"],
      PATH_INFO: path,
      REQUEST_METHOD: request.method,
      QUERY_STRING: url.search.slice(1),
      CONTENT_TYPE: request.headers["content-type"],
      HTTP_CONTENT_ENCODING: request.headers["content-encoding"],
      REMOTE_USER: "x-access-token",
    },
  });
  child.stdin.on("error", () => {}).end(body);
  const output = await buffer(child.stdout);
  const end = output.indexOf("\r\n\r\n");
  const lines = output.subarray(0, end).toString().split("\r\n");
  const { Status = "200", ...headers } = Object.fromEntries(lines.map((line) => line.split(": ")));
  return [Number.parseInt(Status, 10), output.subarray(end + 4), headers];
}
