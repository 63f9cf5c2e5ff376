import { createRequire } from "node:module";
import { dirname, join } from "node:path";

const require = createRequire(import.meta.url);

export const { version } = require("fleetlog/package.json") as { version: string };

/** A file that ships with the package, whether we run from source or from `dist`. */
export function packagePath(...parts: string[]): string {
  return join(dirname(require.resolve("fleetlog/package.json")), ...parts);
}
