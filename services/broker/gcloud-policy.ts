import { type Block, flagsOf, type Grammar, labelOf, rulesOf, wordsOf } from "./grammar.ts";

const computeGroups = wordsOf(`addresses backend-services commitments disks firewall-rules
  forwarding-rules health-checks instances machine-types accelerator-types network-endpoint-groups
  networks operations regions reservations routers routes security-policies snapshots target-pools
  url-maps zones`);

/** The verbs of each group. */
const reads: Record<string, string> = {
  "container clusters": "list describe",
  "container node-pools": "list describe",
  "container operations": "list describe",
  container: "get-server-config",
  "container ai profiles": "list",
  "container ai profiles models": "list",
  "container ai profiles model-servers": "list",
  "container ai profiles model-server-versions": "list",
  ...Object.fromEntries(computeGroups.map((group) => [`compute ${group}`, "list describe"])),
  "compute backend-services": "list describe get-health",
  "compute routers": "list describe get-status",
  "compute instance-groups managed": "list describe list-errors list-instances",
  "compute networks subnets": "list describe list-usable",
  "compute routers nats": "list describe",
  "compute project-info": "describe",
  "beta compute advice": "capacity calendar-mode",
  logging: "read",
  projects: "list describe get-iam-policy",
  config: "get get-value list",
  auth: "list",
  "billing budgets": "list",
  "artifacts docker images": "describe",
  "": "info version",
};

const paths = Object.entries(reads).flatMap(([group, verbs]) =>
  wordsOf(verbs).map((verb) => `${group} ${verb}`.trim()),
);

const labels = new Set(
  wordsOf(`artifacts auth billing components compute config container iam info kms logging
    projects secrets services sql storage version`),
);

const forbidden = rulesOf({
  "identity.caller-supplied-impersonation": [
    "would act as somebody else",
    "--impersonate-service-account",
  ],
  "gcp.identity-change-forbidden": [
    "would change the broker's identity",
    `--account --configuration --access-token-file --credential-file-override
     --authorization-token-file --authority-selector --billing-project`,
  ],
  "gcp.flags-file-forbidden": ["would read flags from the broker's files", "--flags-file"],
  "gcp.file-read-forbidden": ["would read the broker's files", "--show-log"],
  "gcp.file-write-forbidden": [
    "would write to the broker's files",
    "--output-path --log-http-log-file",
  ],
  "gcp.token-disclosure": [
    "would print requests, with their credentials",
    "--log-http --verbosity --trace-token",
  ],
});

const refusals: [RegExp, Block][] = [
  [
    /^(auth (print-|application-default$|describe$)|config config-helper$|secrets$)/,
    { rule: "gcp.token-disclosure", message: "this would print a credential" },
  ],
  [
    /^(auth .|config (set|unset|configurations)$|init$)/,
    { rule: "gcp.credential-replacement", message: "this would change the broker's identity" },
  ],
  [/^components$/, { rule: "tool.self-modification", message: "this would change gcloud itself" }],
  [
    /^container clusters get-credentials$/,
    {
      rule: "gcp.file-write-forbidden",
      message: "the broker has its clusters' credentials; name the cluster on each kubectl call",
    },
  ],
];

export const gcloud: Grammar = {
  family: "gcp",
  // gcloud itself refuses one that the command does not have.
  common: flagsOf(`project= format= filter= flatten= limit= page-size= sort-by= uri quiet|q
    location= region= regions= zone|z= zones= global cluster= router= network= freshness= order=
    bucket= view= folder= organization= billing-account= all show-package-vulnerability
    show-image-basis model= model-server= model-server-version= machine-type= size=
    provisioning-model= instance-selection-machine-types= target-distribution-shape= vm-count=
    chip-count= tpu-version= start-time-range= end-time-range= duration-range=`),
  commands: new Map(paths.map((path) => [path, new Map()])),
  forbidden,
  labels,
  refusal(words) {
    const label = labelOf(gcloud, words);
    const what = label === "other" ? "this" : `this use of ${label}`;
    const message = `gcloud is read-only here, and ${what} is not a listed read; propose a change as a pull request`;
    const [, block] = refusals.find(([pattern]) => pattern.test(words.join(" "))) ?? [];
    return block ?? { rule: "gcp.read-only", message };
  },
  check({ words: [group], operands, flags }) {
    if (group === "config" && operands.some((name) => /passw|token|secret/i.test(name)))
      return { rule: "gcp.token-disclosure", message: "this property may hold a credential" };
    // gcloud takes a URL wherever it takes a resource's name.
    const values = flags.flatMap(([name, value = ""]) =>
      /^f(ilter|ormat)$/.test(name) ? [] : value,
    );
    if (![...(group === "logging" ? [] : operands), ...values].some((one) => one.includes("://")))
      return undefined;
    return { rule: "gcp.identity-change-forbidden", message: "name a resource, not its URL" };
  },
};
