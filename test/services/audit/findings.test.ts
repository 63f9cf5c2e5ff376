import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import * as fc from "fast-check";
import { parseCommand } from "../../../services/audit/commands.ts";
import { findingId, fixBranch } from "../../../services/audit/identity.ts";
import { readBlock } from "../../../services/audit/markers.ts";
import { redactEvidence } from "../../../services/audit/redact.ts";
import { validFindings } from "../../../services/audit/validate.ts";
import {
  cluster,
  documentOf,
  explaining,
  finding,
  fixIn,
  manual,
  roster,
  stream,
} from "../../support/audit/documents.ts";

function errorsIn(document) {
  try {
    validFindings(document, stream);
    return [];
  } catch (error) {
    assert.equal(error.code, "INVALID_FINDINGS");
    return error.body.errors;
  }
}
const pathsIn = (document) => errorsIn(document).map((error) => error.split(":")[0]);

describe("a findings document", () => {
  it("loads with ids, nulls, unknown keys and a cluster outside the scope", () => {
    const given = [
      finding("api", { id: "mine", namespace: null, ...fixIn("./a//b.yaml") }),
      manual("web", {
        cluster: "project/acme",
        remediation: { kind: "gcloud", path: "", note: "" },
      }),
    ];
    const { findings } = validFindings(documentOf(given, { notes: 1, declared: null }), stream);
    assert.deepEqual(
      findings.map(({ id, remediation }) => [id, remediation.path]),
      [
        [undefined, "a/b.yaml"],
        [undefined, undefined],
      ],
    );
  });

  it("gets all its errors at once, by path, and none names the roster", () => {
    const echoed = { check: "no-hpa", command: "echo kubectl get pods" };
    const document = documentOf(
      [
        finding("a", { severity: "high", impact: undefined }),
        finding("A"),
        finding("b", { check: "made-up", cluster: "edge" }),
        finding("c", { cluster: "east", object: "--" }),
        finding("d", { remediation: { kind: "manifest" } }),
        finding("e", { remediation: { kind: "manual", path: "a.yaml" } }),
      ],
      {
        audit: "other",
        scope: {
          clusters: [
            cluster("prod", [], { checks_run: [echoed, echoed], limitations: " " }),
            cluster("prod", []),
            cluster("acme/us/east", ["no-hpa"], {
              checks_not_applicable: [{ check: "no-hpa", reason: "short" }],
            }),
          ],
          skipped: ["edge", "edge", "acme/us/east"].map((name) => ({
            cluster: name,
            reason: "down",
          })),
        },
        ...explaining(finding("d"), finding("f", { cluster: "far" })),
        declared: [
          {
            ...finding("g", { check: "no-hpa" }),
            declaration: { repo: "a/b", path: "c", excerpt: "d" },
          },
        ],
      },
    );
    assert.deepEqual(pathsIn(document).sort(), [
      ...[
        "audit",
        "declared[0].check",
        "findings[0].impact",
        "findings[0].severity",
        "findings[1]",
      ],
      ...["findings[2].check", "findings[2].cluster", "findings[3].cluster", "findings[3].object"],
      ...["findings[4].remediation.path", "findings[5].remediation.path"],
      ...["resolved_because[0]", "resolved_because[1].cluster"],
      ...["scope.clusters[0].checks_run[0].command", "scope.clusters[0].checks_run[1].check"],
      ...["scope.clusters[0].checks_run[1].command", "scope.clusters[0].limitations"],
      ...["scope.clusters[1].checks_run", "scope.clusters[1].name"],
      "scope.clusters[2].checks_not_applicable[0].check",
      "scope.clusters[2].checks_not_applicable[0].reason",
      ...["scope.skipped[1].cluster", "scope.skipped[2].cluster"],
    ]);
    assert.doesNotMatch(errorsIn(document).join(), new RegExp(roster.join("|")));
  });

  it("may name no fix file outside the repository's own", () => {
    for (const path of [
      "../a",
      "a/../b",
      "/a",
      "a\\b",
      "a\0",
      "a*",
      "[a]",
      ":a",
      "a/",
      "a/.GIT/b",
      ".",
    ])
      assert.deepEqual(
        pathsIn(documentOf([finding("a", fixIn(path))])),
        ["findings[0].remediation.path"],
        path,
      );
  });

  it("is loaded or refused, whatever is put wherever in it", async () => {
    const places = [
      "",
      "audit",
      "scope",
      "scope.clusters",
      "scope.clusters.0",
      "scope.skipped",
      "findings",
    ]
      .concat([
        "scope.clusters.0.checks_run",
        "scope.clusters.0.name",
        "declared",
        "resolved_because",
      ])
      .concat([
        "findings.0",
        "findings.0.remediation.path",
        ...Object.keys(finding("a")).map((key) => `findings.0.${key}`),
      ]);
    const property = fc.property(fc.constantFrom(...places), fc.jsonValue(), (place, value) => {
      const holder = { document: documentOf([finding("a")]) };
      const keys = ["document", ...place.split(".").filter(Boolean)];
      const last = keys.pop();
      keys.reduce((inner, key) => inner[key], holder)[last] = value;
      assert.ok(errorsIn(holder.document).every((error) => /^\S.*: \S/.test(error)));
    });
    await fc.assert(property, { numRuns: 300 });
  });
});

describe("derived names", () => {
  it("are those that existing ledgers and branches have", () => {
    const binding = {
      check: "cluster-admin-binding",
      cluster: "acme-prod/us-east1/prod-us-east",
      object: "ClusterRoleBinding/debug-binding",
    };
    assert.equal(
      findingId(binding),
      "cluster-admin-binding.acme-prod-us-east1-prod-us-east._.clusterrolebinding-debug-binding",
    );
    assert.equal(
      fixBranch("a", "clusters/prod/payments/api-pdb.yaml"),
      "platform-agent/fix-a-api-pdb-e56f86d560",
    );
    assert.match(fixBranch("a", "x/_.yaml"), /^platform-agent\/fix-a-[0-9a-f]{10}$/);
  });

  it("cut a long id from its longest segments, the rightmost first", () => {
    const [c, n, o] = ["c".repeat(50), "n".repeat(10), "o".repeat(50)];
    const digest = createHash("sha256").update(`no-hpas.${c}.${n}.${o}`).digest("hex").slice(0, 6);
    assert.equal(
      findingId({ check: "no-hpas", cluster: c, namespace: n, object: o }),
      `no-hpas.${c.slice(0, 37)}.${n}.${o.slice(0, 36)}-${digest}`,
    );
  });

  it("keep to the charset and to 100 characters", async () => {
    const name = fc.string({ unit: fc.constantFrom(..."aZ9-./ é"), maxLength: 200, size: "max" });
    const property = fc.property(name, name, name, (one, namespace, other) => {
      const id = findingId({ check: "c", cluster: `${one}a`, namespace, object: `a${other}` });
      assert.match(id, /^[a-z0-9][a-z0-9._-]{0,98}[a-z0-9]$/);
    });
    await fc.assert(property);
  });
});

describe("evidence", () => {
  const secrets = [
    "data:\n  tls.crt: hunter2\n\n  other: |\n    hunter2\nkind: Secret",
    "stringData:\r\n  a: |\r\n    -----BEGIN PRIVATE KEY-----\r\n    abc\r\n    -----END PRIVATE KEY-----\r\n  b: hunter2\r\nkind: Secret",
    '{\n  "data": {\n    "a": "hunter2"\n  },\n  "kind": "Secret"\n}',
    '{"data":{"a":"hunter2"},"kind":"Secret"}',
    'applied: "{\\"data\\":{\\"a\\":\\"hunter2\\"},\\"kind\\":\\"Secret\\"}"',
    "data: map[a:hunter2] Secret",
    "- name: DB_PASSWORD\n  value: hunter2\n- name: KIND\n  value: Secret",
    '[{"name":"API_TOKEN","value":"hunter2 too"},{"name":"KIND","value":"Secret"}]',
    "signing_key: hunter2\nkind: Secret",
    "password: |\n  hunter2\nkind: Secret",
    '{"auth":"hunter2","kind":"Secret"}',
    "kubectl --token=hunter2 get Secret",
    "\u001b[33mpassword\u001b[0m: hunter2\nkind: Secret",
    "Basic hunter2hunter2== Secret",
    "postgres://app:hunter2@db Secret",
    `ghp_hunter2${"a".repeat(30)} Secret`,
  ];
  for (const text of secrets) {
    it(`loses the secret, and no more, in ${JSON.stringify(text).slice(0, 50)}`, () => {
      assert.match(redactEvidence(text), /^(?![\s\S]*hunter2)[\s\S]*REDACTED[\s\S]*Secret/);
    });
  }

  it("keeps booleans, paths, names of secrets and bare base64", () => {
    const text = `automountServiceAccountToken: true\ntoken: /var/run/secrets/token\nsecretName: db\nmetadata:\n  name: a\nsum: aGVsbG8gd29ybGQ=\n{"automountServiceAccountToken":false} automountServiceAccountToken=true`;
    assert.equal(redactEvidence(text), text);
  });
});

describe("a comment", () => {
  const cases = [
    ["/remediate a.b", { targets: ["a.b"] }],
    ["Hello\r\n\r\n  /Remediate `a`, B\r\n/remediate all", { targets: ["a", "b", "all"] }],
    ["/remediate a <!-- b -->", { targets: ["a"] }],
    ["/remediate", { mistake: "no-target" }],
    ["could you /remediate a", { mistake: "mid-sentence" }],
    ["a stray ` and /remediate a", { mistake: "mid-sentence" }],
    ["use `/remediate a` or ``/remediate ` b``", undefined],
    ["```\n/remediate a\n```", undefined],
    ["~~~~\n~~~\n/remediate a", undefined],
    ["<!--\n/remediate a\n-->", undefined],
    ["> /remediate a", undefined],
    ["    /remediate a", undefined],
    ["see docs/remediate and /remediated", undefined],
  ];
  for (const [body, asked] of cases)
    it(`${JSON.stringify(body)} asks for ${JSON.stringify(asked)}`, () =>
      assert.deepEqual(parseCommand(body), asked));
});

describe("the audit's parsers", () => {
  const pieces = [
    "/remediate",
    "`",
    "``",
    "\n",
    " ",
    "<!--",
    "-->",
    '"',
    "\\",
    "data:",
    "{",
    "token",
    "=",
    ": ",
    "- ",
    "a",
    "<!-- audit-findings: [",
    "] -->",
    "Basic ",
    "\u001b]",
    "\u001b[",
    ";",
  ];

  it("take any text, also a quarter of a megabyte of one motif", async () => {
    const motif = fc.array(fc.constantFrom(...pieces), { minLength: 1, maxLength: 5 });
    const property = fc.property(motif, (parts) => {
      const text = `/remediate token ${"".padEnd(250_000, parts.join(""))}`;
      assert.equal(typeof redactEvidence(text), "string");
      assert.ok(parseCommand(text).targets.length > 0);
      assert.deepEqual(readBlock(text)?.ids ?? [], []);
    });
    await fc.assert(property, { numRuns: 30 });
  });
});
