import { type Block, type Command, flagsOf, type Grammar, rulesOf, wordsOf } from "./grammar.ts";

const selecting = "selector|l= all-namespaces|A";
const printing = "output|o= template= allow-missing-template-keys show-managed-fields";
const top = "selector|l= no-headers sort-by= show-swap use-protocol-buffers";
const topPods = `${top} all-namespaces|A containers field-selector= sum`;
const topNodes = `${top} show-capacity`;

const verbs: Record<string, string> = {
  get: `${selecting} ${printing} field-selector= chunk-size= ignore-not-found label-columns|L=
    no-headers output-watch-events server-print show-kind show-labels sort-by= subresource=
    watch|w watch-only`,
  describe: `${selecting} chunk-size= show-events`,
  logs: `selector|l= all-containers all-pods container|c= follow|f ignore-errors limit-bytes=
    max-log-requests= pod-running-timeout= prefix previous|p since= since-time= tail= timestamps`,
  events: `${printing} all-namespaces|A chunk-size= for= no-headers types= watch|w`,
  ...Object.fromEntries(["pod", "pods", "po"].map((word) => [`top ${word}`, topPods])),
  ...Object.fromEntries(["node", "nodes", "no"].map((word) => [`top ${word}`, topNodes])),
  explain: "api-version= output|o= recursive",
  wait: `${selecting} ${printing} all field-selector= for= timeout=`,
  version: "client output|o=",
  "api-resources": "api-group= cached categories= namespaced no-headers output|o= sort-by= verbs=",
  "api-versions": "",
  "cluster-info": "",
  "auth can-i": "all-namespaces|A list no-headers quiet|q subresource=",
  "auth whoami": printing,
  "config current-context": "",
  "config get-contexts": "no-headers output|o=",
  "rollout history": `${printing} selector|l= revision=`,
  "rollout status": "selector|l= revision= timeout= watch|w",
};

const readVerbs = new Set(Object.keys(verbs).map((path) => path.split(" ")[0] ?? ""));
const writeVerbs = wordsOf(`annotate apply attach autoscale certificate cordon cp create debug
  delete diff drain edit exec expose kustomize label patch plugin port-forward proxy replace run
  scale set taint uncordon`);
const labels = new Set([...readVerbs, ...writeVerbs]);

const forbidden = rulesOf({
  "identity.caller-supplied-impersonation": [
    "would act as somebody else",
    "--as --as-group --as-uid --as-user-extra",
  ],
  "kubernetes.identity-change-forbidden": [
    "would change the broker's identity or server; name a cluster with --context",
    `-s --server --token --user --username --password --client-certificate --client-key
     --certificate-authority --tls-server-name --insecure-skip-tls-verify --cluster --kubeconfig
     --insecure-skip-tls-verify-backend`,
  ],
  "kubernetes.kuberc-forbidden": ["would read flags from the broker's files", "--kuberc"],
  "kubernetes.file-read-forbidden": [
    "would read the broker's files; name the objects instead",
    "-f --filename -k --kustomize -R --recursive --local",
  ],
  "kubernetes.file-write-forbidden": [
    "would write to the broker's files",
    "--profile --profile-output --cache-dir --output-directory --log-file --log-dir",
  ],
  "kubernetes.raw-forbidden": ["would reach any path of the API server", "--raw"],
  "kubernetes.token-disclosure": [
    "would print requests, with their credentials",
    "-v --v --vmodule",
  ],
});

const inlineOutput =
  /^(?:json|yaml|kyaml|wide|name|plaintext(?:-openapiv2)?|(?:jsonpath(?:-as-json)?|(?:go-)?template|custom-columns)(?:=.*)?)$/s;

function unreadable(message: string): Block {
  return { rule: "kubernetes.unreadable-command", message };
}

function checkFlag(verb: string, [name, value = ""]: Command["flags"][number]): Block | undefined {
  if (name === "output" && !inlineOutput.test(value)) {
    const message = "--output takes json, yaml, wide, name, or a template that is given inline";
    return /^[\w-]*file\b/.test(value)
      ? { rule: "kubernetes.file-read-forbidden", message }
      : unreadable(message);
  }
  // Others, such as proxy and exec, reach into a pod or a node.
  if (name === "subresource" && verb === "get" && !/^(status|scale|resize)$/.test(value))
    return {
      rule: "kubernetes.raw-forbidden",
      message: "--subresource is status, scale or resize",
    };
  if (name === "namespace" && !/^[a-z0-9-]{0,63}$/.test(value))
    return unreadable("--namespace takes the name of a namespace");
  return undefined;
}

/** The objects that a command reads, as `[types, name]`, where types may be a list with commas. */
export function objectsOf({ words: [verb], operands }: Command): string[][] {
  const [first, ...names] = operands;
  if (!first || !["get", "describe", "wait", "rollout", "logs"].includes(verb ?? "")) return [];
  if (verb === "logs") return [first.includes("/") ? first.split("/") : ["pod", first]];
  const typed = operands.filter((one) => one.includes("/")).map((one) => one.split("/"));
  return first.includes("/") ? typed : [[first, ...names.slice(0, 1)], ...typed];
}

/** The API server takes a type in any case, singular or plural, and with a version or group. */
function checkObject([types = "", ...names]: string[]): Block | undefined {
  if (/(^|,)secrets?($|[.,])/i.test(types)) {
    const message = "Secrets cannot be read; a pod's events say if one that it needs is missing";
    return { rule: "kubernetes.secret-read-forbidden", message };
  }
  if (names.length <= 1 && /^[\w.,-]+$/.test(types)) return undefined;
  return unreadable("name objects as TYPE NAME or TYPE/NAME");
}

function refusal(words: readonly string[]): Block {
  const [verb = ""] = words;
  const what = !labels.has(verb) ? "this" : readVerbs.has(verb) ? `this use of ${verb}` : verb;
  const message = `kubectl is read-only here, and ${what} is not a listed read; propose a change as a pull request`;
  return { rule: "kubernetes.read-only", message };
}

export const kubectl: Grammar = {
  family: "kubernetes",
  common: flagsOf("namespace|n= context= request-timeout= warnings-as-errors help|h"),
  commands: new Map(Object.entries(verbs).map(([path, flags]) => [path, flagsOf(flags)])),
  forbidden,
  labels,
  refusal,
  check(command) {
    const [verb = ""] = command.words;
    // Its `dump` writes files.
    if (verb === "cluster-info" && command.operands.length > 0) return refusal(command.words);
    const blocks = [
      ...objectsOf(command).map(checkObject),
      ...command.flags.map((flag) => checkFlag(verb, flag)),
    ];
    return blocks.find(Boolean);
  },
};
