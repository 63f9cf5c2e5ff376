import { execFile } from "node:child_process";
import { packagePath } from "../../services/runtime/package.ts";

/** Runs a built command as a user would, and gives its exit code and output. */
export function runCommand(name, words, { env = {}, input = "" } = {}) {
  return new Promise((resolve) => {
    const script = packagePath("dist", "tools", "cli", `${name}.js`);
    const options = { env: { PATH: process.env.PATH, ...env }, maxBuffer: 1e8 };
    const child = execFile(process.execPath, [script, ...words], options, (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, stdout, stderr }),
    );
    child.stdin.on("error", () => {}).end(input);
  });
}
