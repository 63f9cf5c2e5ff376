import type { Layout } from "../../schemas/structured.ts";

const tones = { success: "✅ ", attention: "⚠️ ", critical: "🚨 " };
const statuses = { pending: "⚪", in_progress: "🔵", complete: "✅", error: "❌" };

/** Plain text throughout, so that nothing an agent writes is markup or a mention. */
function plain(text: string) {
  return { type: "plain_text", text, emoji: false };
}

function sections(lines: (string | undefined)[]) {
  const text = lines.filter(Boolean).join("\n");
  return (text.match(/[\s\S]{1,1500}/gu) ?? []).map((piece) => ({
    type: "section",
    text: plain(piece),
  }));
}

function buttons({ choices = [], links = [] }: Layout) {
  const style = (primary?: boolean) => (primary ? "primary" : undefined);
  const elements = [
    ...choices.map(({ text, reply = text, primary }, index) => ({
      type: "button",
      action_id: `choice-${index}`,
      text: plain(text),
      value: reply,
      style: style(primary),
    })),
    ...links.map(({ text, url, primary }, index) => ({
      type: "button",
      action_id: `link-${index}`,
      text: plain(text),
      url,
      style: style(primary),
    })),
  ];
  return elements.length > 0 ? [{ type: "actions", elements }] : [];
}

/** A layout as Block Kit. */
export function blocksOf(layout: Layout): object[] {
  const { headline, tone, note, detail, rows = [], plan, fold, after = [] } = layout;
  const title = headline && [...`${tone ? tones[tone] : ""}${headline}`].slice(0, 150).join("");
  const table = fold?.table
    ? [fold.table.columns, ...fold.table.rows].map((row) => row.join(" | "))
    : [];
  return [
    ...(title ? [{ type: "header", text: plain(title) }] : []),
    ...(note ? [{ type: "context", elements: [plain(note)] }] : []),
    ...sections([detail]),
    ...sections(
      rows.flatMap(({ severity, text, detail }) => [
        `• ${severity ? `[${severity}] ` : ""}${text}`,
        detail && `    ${detail}`,
      ]),
    ),
    ...sections([
      plan?.title,
      ...(plan?.items ?? []).flatMap(({ status, title, steps = [], note, result }) => [
        `${statuses[status]} ${title}`,
        ...[...steps, note, result].map((line) => line && `    ${line}`),
      ]),
    ]),
    ...sections([fold?.title, fold?.text, ...table]),
    ...sections(after),
    ...buttons(layout),
  ];
}
