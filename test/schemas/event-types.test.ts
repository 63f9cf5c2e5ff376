import assert from "node:assert/strict";
import { globSync, readFileSync } from "node:fs";
import { packagePath } from "../../services/runtime/package.ts";

describe("the page on the log", () => {
  it("lists every type of event, and no other", () => {
    const sources = globSync("{schemas,streams,services}/**/*.ts", { cwd: packagePath() });
    const declared = sources.flatMap(
      (path) =>
        readFileSync(packagePath(path), "utf8").match(/(?<="fleetlog\.)[\w.-]+(?=\.v1")/g) ?? [],
    );
    const page = readFileSync(packagePath("docs", "log.md"), "utf8");
    const cells = page.slice(page.indexOf("| Type")).match(/^\| `[^|]+/gm);
    assert.deepEqual(new Set(cells.join().match(/[\w.-]+/g)), new Set(declared));
  });
});
