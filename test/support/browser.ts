import assert from "node:assert/strict";
import { launchChromium } from "../../tools/bench/chromium.ts";
import { eventually } from "./eventually.ts";

export async function startBrowser(defer) {
  const browser = await launchChromium();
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

export async function signInWithKey(page, url, key) {
  await page.goto(url);
  await page.locator("[name=key]").fill(key);
  await page.keyboard.press("Enter");
  await page.getByRole("button", { name: "Sign out" }).waitFor();
}

/** Waits until the text of what is found matches, or is the list given. */
export function shows(locator, expected) {
  return eventually(async () => {
    const texts = (await locator.allInnerTexts()).map((text) => text.replace(/\s+/g, " ").trim());
    if (expected instanceof RegExp) assert.match(texts.join("\n"), expected);
    else assert.deepEqual(texts, expected);
  }, 60_000);
}
