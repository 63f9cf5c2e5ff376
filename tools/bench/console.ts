import { setTimeout as sleep } from "node:timers/promises";
import type { Page } from "playwright-core";
import { Client } from "../client/client.ts";
import { launchChromium } from "./chromium.ts";
import { percentile } from "./load.ts";
import { playLongIncident } from "./long-incident.ts";
import { Subject } from "./subject.ts";

const record = "incidents/long";
const events = 10_000;
const frames = 300;

const set = (selector: string, value: string) =>
  `Object.assign(document.querySelector("${selector}"), { value: ${value} })
    .dispatchEvent(new Event("input"))`;

/** Scripts for the page, each run once in every `frame`. */
const gestures = {
  scrolling: `document.querySelector(".rows").scrollTop = frame * 120`,
  "dragging the slider": set("[type=range]", `frame * ${Math.floor(events / frames)}`),
  "holding a key": `document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "k", bubbles: true }))`,
  filtering: set("[type=search]", `frame < ${frames - 1} ? "shard " + frame : ""`),
};

async function measure(page: Page, name: string, gesture: string): Promise<void> {
  const { gaps, redrawn }: { gaps: number[]; redrawn: number } = await page.evaluate(`(async () => {
    const gaps = [];
    let redrawn = 0;
    const rows = () => document.querySelector(".timeline").innerHTML;
    let last = await new Promise(requestAnimationFrame);
    for (let frame = 0; frame < ${frames}; frame++) {
      const before = rows();
      ${gesture};
      const now = await new Promise(requestAnimationFrame);
      if (rows() !== before) redrawn++;
      gaps.push(now - last);
      last = now;
    }
    return { gaps, redrawn };
  })()`);
  const rate = (1000 * frames) / gaps.reduce((sum, gap) => sum + gap);
  const [p99, longest] = [0.99, 1].map((share) => percentile(gaps, share).toFixed(0));
  console.log(
    `  ${name}: ${rate.toFixed(0)} frames/s, p99 ${p99} ms, longest ${longest} ms; ${redrawn} of ${frames} changed`,
  );
}

/** The incident page with 10,000 events, in Chromium without a GPU. */
export function consoleBench(): Promise<void> {
  return Subject.use(async (subject) => {
    const { url, keys } = subject.dev;
    const as = (name: keyof typeof keys) => new Client(url, { token: keys[name] });
    await playLongIncident(as, record, events);
    await subject.settle();
    const browser = await launchChromium();
    try {
      const page = await browser.newPage({ viewport: { width: 1366, height: 768 } });
      await page.goto(`${url}/console`);
      await page.getByLabel("Key", { exact: true }).fill(keys.admin);
      await page.keyboard.press("Enter");
      await page.getByRole("table").waitFor();
      const startMs = performance.now();
      await page.goto(`${url}/console/records/${record}`);
      await page.locator(".row").first().waitFor();
      console.log(`The console, with ${events} events in an incident`);
      console.log(`  shown after ${(performance.now() - startMs).toFixed(0)} ms`);
      for (const [name, gesture] of Object.entries(gestures)) await measure(page, name, gesture);
      let arriving = true;
      const writer = (async () => {
        for (; arriving; await sleep(100))
          await as("detector").write(record, { op: "append", field: "symptoms", entry: "more" });
      })();
      await measure(page, "scrolling as 10 events a second arrive", gestures.scrolling);
      arriving = false;
      await writer;
    } finally {
      await browser.close();
    }
  });
}
