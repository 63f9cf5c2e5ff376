import { type Browser, chromium } from "playwright-core";
import which from "which";

/** Left alone, Chromium calls its maker as it starts. */
const args = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

/** The one on the PATH, headless. */
export async function launchChromium(): Promise<Browser> {
  return chromium.launch({ executablePath: await which("chromium"), args });
}
