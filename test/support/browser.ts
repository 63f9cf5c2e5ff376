import { chromium } from "playwright-core";
import which from "which";

/** Left alone, Chromium calls its maker as it starts. */
const offline = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

export async function startBrowser(defer) {
  const browser = await chromium.launch({ executablePath: await which("chromium"), args: offline });
  defer(() => browser.close());
  return browser;
}

/** A page in a new profile, at a laptop's size. `problems` collects what must never happen. */
export async function newPage(browser, problems, options = {}) {
  const context = await browser.newContext({ viewport: { width: 1366, height: 768 }, ...options });
  context.setDefaultTimeout(30_000);
  context.on("weberror", (error) => problems.push(error.error().stack));
  context.on("dialog", (dialog) => problems.push(`a dialog: ${dialog.message()}`));
  context.on("console", (message) => {
    if (/Content Security Policy|Trusted/.test(message.text())) problems.push(message.text());
  });
  await context.route(
    ({ hostname }) => hostname !== "127.0.0.1",
    (route) => {
      problems.push(`a request to ${route.request().url()}`);
      return route.abort();
    },
  );
  return context.newPage();
}
