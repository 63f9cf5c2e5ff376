import { readFile } from "node:fs/promises";
import { build } from "esbuild";
import { packagePath } from "../../services/runtime/package.ts";

/** Each section of the page is a question, a sentence and a query. */
async function exampleQueries() {
  const page = await readFile(packagePath("docs", "queries.md"), "utf8");
  return page.split(/^## /m).flatMap((section, index) => {
    const query = /^```sql\r?\n(.*?)^```/ms.exec(section)?.[1]?.trim();
    return index > 0 && query ? [{ title: section.split(/\r?\n/)[0], query }] : [];
  });
}

await build({
  absWorkingDir: packagePath("tools", "console", "app"),
  entryPoints: ["main.tsx", "main.css", "index.html", "icon.svg"],
  outdir: packagePath("dist", "console"),
  loader: { ".html": "copy", ".svg": "copy" },
  define: { EXAMPLE_QUERIES: JSON.stringify(await exampleQueries()) },
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2023",
  logLevel: "warning",
});
