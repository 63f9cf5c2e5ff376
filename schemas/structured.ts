import { z } from "zod";

export const structuredSchema = "kube-agents.chat/v1";

/** Words that the gateway acts on itself, and that no button may therefore send. */
export const stopWords = /^(stop|cancel|abort)[.!]?$/i;
export const statusWords =
  /^(status|progress|any (updates?|news|progress)|what('?s| is) the status|how('?s| is) it going|are you done( yet)?)[?.!]?$/i;

/** Limits count code points. */
const text = (max: number) =>
  z
    .string()
    .refine(
      (value) => value.length <= 2 * max && [...value].length <= max,
      `at most ${max} characters`,
    );
const line = (max: number) => text(max).regex(/^[^\r\n]+$/, "expected one line");

const Row = z.object({
  text: line(300),
  detail: line(300).optional(),
  severity: z
    .string()
    .regex(/^[a-z0-9-]{1,16}$/)
    .optional(),
});

const Table = z
  .object({ columns: z.array(text(40)).min(1).max(10), rows: z.array(z.array(text(200))).max(50) })
  .refine(
    ({ columns, rows }) => rows.every((row) => row.length === columns.length),
    "must be rectangular",
  );

const isCommand = (words: string) => stopWords.test(words.trim()) || statusWords.test(words.trim());

const Choice = z
  .object({ text: line(75), reply: text(400).optional(), primary: z.boolean().optional() })
  .refine(({ text, reply = text }) => reply.includes(text), "the reply must contain the text")
  .refine(
    ({ text, reply = text }) => !isCommand(text) && !isCommand(reply),
    "may not be a command",
  );

function isHonestLink({ text, url }: { text: string; url: string }): boolean {
  const target = URL.parse(url);
  if (!target || !/^https?:$/.test(target.protocol) || target.username || target.password)
    return false;
  const named = text.toLowerCase().match(/\b(?:[a-z0-9-]{1,63}\.){1,8}[a-z]{2,24}\b/g) ?? [];
  return named.every((host) => target.hostname === host || target.hostname.endsWith(`.${host}`));
}

const Link = z
  .object({
    text: line(75),
    url: z.string().max(3000).regex(/^\S+$/),
    primary: z.boolean().optional(),
  })
  .refine(isHonestLink, "expected an http(s) URL without a login, whose label names no other host");

const PlanItem = z.object({
  id: line(64),
  title: line(256),
  status: z.enum(["pending", "in_progress", "complete", "error"]),
  steps: z.array(text(300)).max(6).optional(),
  note: text(300).optional(),
  result: text(256).optional(),
});

/** A report, a question or a plan: `rows`, `choices` or `plan` make the difference. */
export const Layout = z
  .object({
    headline: line(150).optional(),
    note: line(300).optional(),
    detail: text(2000).optional(),
    tone: z.enum(["success", "attention", "critical"]).optional(),
    rows: z.array(Row).max(20).optional(),
    after: z.array(text(300)).max(5).optional(),
    fold: z
      .object({ title: line(40), text: text(12_000).optional(), table: Table.optional() })
      .optional(),
    choices: z.array(Choice).max(10).optional(),
    links: z.array(Link).max(10).optional(),
    plan: z
      .object({ title: line(256), items: z.array(PlanItem).max(20) })
      .refine(
        ({ items }) => new Set(items.map(({ id }) => id)).size === items.length,
        "ids must differ",
      )
      .optional(),
  })
  .refine(
    ({ choices = [], links = [] }) =>
      [...choices, ...links].filter((one) => one.primary).length <= 1,
    "at most one primary",
  );
export type Layout = z.infer<typeof Layout>;

const askKinds = [
  "question",
  "investigate",
  "fleet",
  "upgrade",
  "cost",
  "security",
  "change",
  "board",
  "incident",
] as const;

const Mark = z.object({
  ask: z.enum(askKinds).optional(),
  settle: z.enum(["done", "blocked", "failed"]).optional(),
});

/** The reaction on the message that asked. Empty is none. */
export type Reaction = (typeof askKinds)[number] | "blocked" | "failed" | "";

/** A broken layout is dropped for the text beside it, and a broken mark is dropped alone. */
export function readStructured(data: unknown) {
  if (data === undefined) return { invalid: false };
  const {
    mark: givenMark,
    schema: _,
    ...rest
  } = (typeof data === "object" ? (data ?? {}) : { rows: data }) as Record<string, unknown>;
  const layout = Object.keys(rest).length > 0 ? Layout.safeParse(rest) : undefined;
  const mark = givenMark === undefined ? undefined : Mark.safeParse(givenMark);
  const shown = layout?.data && Object.keys(layout.data).length > 0 ? layout.data : undefined;
  return {
    layout: shown,
    mark: mark?.data,
    invalid: (layout && !shown) || mark?.success === false,
  };
}
