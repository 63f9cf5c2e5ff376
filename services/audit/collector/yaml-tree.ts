import {
  COLLECTION_STYLE,
  EVENT_ID,
  type Event,
  getScalarValue,
  parseEvents,
  YAMLException,
} from "js-yaml";

// YAML as it is written, with each node's place in the text. js-yaml's events cost a third of what
// `yaml`'s documents do, and a repository's files are most of an audit's work.

export interface YamlNode {
  kind: "map" | "list" | "text" | "other";
  /** Of a text, without its quotes. */
  start: number;
  end: number;
  text?: string;
  isAnchored: boolean;
  isFlow: boolean;
  /** A map's are its keys and values in turn. */
  children: YamlNode[];
}

function nodeOf(source: string, event: Event): YamlNode {
  const isAnchored = "anchorStart" in event && event.anchorStart >= 0;
  const node: YamlNode = {
    kind: "other",
    start: 0,
    end: 0,
    isAnchored,
    isFlow: false,
    children: [],
  };
  if (event.type === EVENT_ID.SCALAR) {
    node.kind = "text";
    node.text = getScalarValue(source, event);
    [node.start, node.end] = [event.valueStart, event.valueEnd];
  } else if (event.type === EVENT_ID.MAPPING || event.type === EVENT_ID.SEQUENCE) {
    node.kind = event.type === EVENT_ID.MAPPING ? "map" : "list";
    node.isFlow = event.style === COLLECTION_STYLE.FLOW;
    node.start = event.start;
  }
  return node;
}

/** The top node of each document. What is not YAML, such as a chart's template, has none. */
export function documentsOf(source: string): YamlNode[] {
  let events: Event[];
  try {
    events = parseEvents(source, {});
  } catch (error) {
    if (error instanceof YAMLException) return [];
    throw error;
  }
  const [documents, open]: [YamlNode[], YamlNode[]] = [[], []];
  for (const event of events) {
    if (event.type === EVENT_ID.POP) {
      open.pop();
      continue;
    }
    const node = nodeOf(source, event);
    (open.at(-1)?.children ?? documents).push(node);
    if (event.type !== EVENT_ID.SCALAR && event.type !== EVENT_ID.ALIAS) open.push(node);
  }
  return documents.flatMap(({ children }) => children);
}

export function entryOf(map: YamlNode | undefined, name: string) {
  const children = map?.kind === "map" ? map.children : [];
  const at = children.findIndex(({ text }, index) => index % 2 === 0 && text === name);
  const [key, value] = [children[at], children[at + 1]];
  return key && value ? { key, value } : undefined;
}

export function nodeAt(top: YamlNode | undefined, ...path: string[]): YamlNode | undefined {
  return path.reduce((node, name) => entryOf(node, name)?.value, top);
}

/** Every scalar stays text, and an alias is null. */
export function plainValue({ kind, text, children }: YamlNode): unknown {
  if (kind === "list") return children.map(plainValue);
  if (kind !== "map") return text ?? null;
  const values = children.filter((_, index) => index % 2 === 1);
  return Object.fromEntries(
    values.map((one, index) => [children[index * 2]?.text, plainValue(one)]),
  );
}
