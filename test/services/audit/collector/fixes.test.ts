import assert from "node:assert/strict";
import * as fc from "fast-check";
import { parse, parseAllDocuments, stringify } from "yaml";
import { Declarations } from "../../../../services/audit/collector/declarations.ts";
import { Fixes } from "../../../../services/audit/collector/fixes.ts";
import { LabelIndex } from "../../../../services/audit/collector/selectors.ts";
import { budget, deployment, hitsOf, object, workload } from "../../../support/audited.ts";

const folder = "clusters/prod/";
const key = "automountServiceAccountToken";

/** The remedies for a check's hits, and the files that they write. Paths are below the folder. */
async function fix(check, objects, files) {
  const declarations = await Declarations.read(
    Object.entries(files).map(([path, content]) => ({ path: folder + path, content })),
  );
  const hits = hitsOf(check, [objects].flat());
  const fixes = new Fixes(declarations, folder, hits);
  const remedies = hits.map((hit) =>
    JSON.parse(JSON.stringify({ triage: hit.triage, ...fixes.remedy(hit) })),
  );
  const written = fixes.files.map(({ path, content }) => [path.slice(folder.length), content]);
  return { remedies, files: Object.fromEntries(written) };
}

describe("a new budget", () => {
  const api = deployment({ replicas: 2 });
  const declared = stringify(api);
  const manifest = `apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: api-pdb
  namespace: shop
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app: api
`;
  const config = stringify(object("ConfigMap"));
  const inShop = { "shop/api-pdb.yaml": manifest };
  const placements = [
    ["beside the declaration", { "a/x.yaml": config, "shop/api.yaml": declared }, inShop],
    ["beside one in a List", { "shop/all.yml": stringify({ kind: "List", items: [api] }) }, inShop],
    [
      "beside the whole declaration, not a patch",
      { "a/patch.yaml": stringify(object("Deployment")), "shop/api.yaml": declared },
      inShop,
    ],
    [
      "by the namespace that Kustomize sets",
      {
        "shop/api.yaml": declared.replace("  namespace: shop\n", ""),
        "shop/kustomization.yaml": "namespace: shop",
      },
      inShop,
    ],
    [
      "in a folder that declares into the namespace",
      { "a/chart.yaml": "{{ a }}: [", "shop/x.yaml": config },
      inShop,
    ],
    [
      "with the declaration's line ends",
      { "shop/api.yaml": `\ufeff${declared.replaceAll("\n", "\r\n")}` },
      { "shop/api-pdb.yaml": manifest.replaceAll("\n", "\r\n") },
    ],
    [
      "never over another file",
      { "api.yaml": declared, "api-pdb.yaml": undefined },
      { "shop-api-pdb.yaml": manifest },
    ],
  ];
  for (const [where, repository, files] of placements) {
    it(`goes ${where}`, async () => {
      const remedies = [{ path: folder + Object.keys(files)[0] }];
      assert.deepEqual(await fix("no-pdb", api, repository), { remedies, files });
    });
  }

  const refusals = [
    [
      "nothing declares into its namespace",
      {},
      { note: "No file under clusters/prod/ declares into shop." },
    ],
    [
      "only an overlay does",
      { "o/Kustomization": "namespace: shop" },
      { note: "Add the budget to the Kustomize overlay clusters/prod/o, and to its resources." },
    ],
    [
      "the folder's name is not allowed",
      { "[a]/api.yaml": declared },
      { note: "Add the budget to clusters/prod/[a], where the usual file names cannot be used." },
    ],
    [
      "a person has written one",
      { "api.yaml": declared, "b.yaml": stringify(budget()) },
      { triage: "clusters/prod/b.yaml has a budget for it that is not applied" },
    ],
    [
      "its name is taken",
      { "api.yaml": declared, "b.yaml": manifest.replace("app: api", "app: web") },
      { triage: "the repository has another budget named api-pdb" },
    ],
  ];
  for (const [when, repository, remedy] of refusals) {
    it(`is left to a person when ${when}`, async () => {
      assert.deepEqual(await fix("no-pdb", api, repository), { remedies: [remedy], files: {} });
    });
  }

  it("keeps its path once it is merged and not yet applied", async () => {
    const path = `${folder}shop/api-pdb.yaml`;
    assert.deepEqual(await fix("no-pdb", api, { "shop/api.yaml": declared, ...inShop }), {
      remedies: [{ path, triage: `${path} has the fix already, and the cluster does not` }],
      files: inShop,
    });
  });

  it("is not written where it would select another workload's pods", async () => {
    const canary = deployment({ name: "canary", podMetadata: { labels: { app: "api" } } });
    const { remedies, files } = await fix("no-pdb", [api, canary], { "api.yaml": declared });
    assert.equal(remedies[0].triage, "its selector also selects another workload's pods");
    assert.deepEqual(files, {});
  });

  it("takes the name of no other budget, and quotes what YAML 1.1 would not read as text", async () => {
    const labels = { app: "on", tier: "1_0" };
    const set = workload("StatefulSet", {
      replicas: 2,
      podMetadata: { labels },
      spec: { selector: { matchLabels: labels } },
    });
    const other = budget({ selector: null }, { name: "api-pdb" });
    const { files } = await fix("no-pdb", [api, set, other], { "x.yaml": config });
    assert.deepEqual(Object.keys(files), ["api-deployment-pdb.yaml", "api-statefulset-pdb.yaml"]);
    const written = parse(files["api-statefulset-pdb.yaml"], { version: "1.1" });
    assert.deepEqual(written.spec.selector, { matchLabels: labels });
  });
});

describe("turning automount off", () => {
  const text = (name, podSpec) => `# The ${name}.
kind: Deployment
metadata: {name: "${name}", namespace: shop}
spec:
    template:
        spec:   # pods
${podSpec}
            # The only one.
            containers: [ {name: app} ]
`;
  const off = `            ${key}: false`;
  const turnOff = async (source, objects = [deployment()]) =>
    (await fix("default-sa-automount", objects, { "api.yaml": source })).files["api.yaml"];

  const forms = {
    "a clean file": (source) => source,
    "CRLF and a BOM": (source) => `\ufeff${source.replaceAll("\n", "\r\n")}`,
    "a BOM before a key": (source) => `\ufeff${source.replace(/^#.*\n/, "")}`,
    "a BOM before a marker": (source) => `\ufeff---\n${source}`,
    "no last newline": (source) => source.trimEnd(),
    "other documents": (source) => `---\n# é😀\n---\n${text("other", "")}...\n---\n${source}---\n`,
  };
  for (const [form, saved] of Object.entries(forms)) {
    it(`adds one line to ${form}`, async () => {
      assert.equal(await turnOff(saved(text("api", ""))), saved(text("api", `${off}\n`)));
    });
  }

  it("changes only the value, where there is one", async () => {
    const line = (value) => text("api", `            ${key}:  ${value}  # why`);
    assert.equal(await turnOff(line("true")), line("false"));
    assert.equal(await turnOff(line("False")), line("False"));
  });

  it("makes every edit of a file in one content", async () => {
    const both = (line) => `${text("web", line)}---\n${text("api", line)}`;
    const objects = [deployment(), deployment({ name: "web" })];
    assert.equal(await turnOff(both(""), objects), both(`${off}\n`));
  });

  it("leaves alone what an anchor shares, a merge key sets, or a token may be used by", async () => {
    assert.equal(await turnOff(text("api", "").replace("# pods", "&pod")), undefined);
    assert.equal(await turnOff(text("api", "            <<: {hostPID: false}")), undefined);
    const granted = object("RoleBinding", {
      roleRef: { kind: "Role", name: "reader" },
      subjects: [{ kind: "ServiceAccount", name: "default" }],
    });
    assert.equal(await turnOff(text("api", ""), [deployment(), granted]), undefined);
  });

  it("changes that one value and removes nothing, in any layout", async () => {
    const layout = fc.record({
      indent: fc.integer({ min: 1, max: 6 }),
      indentSeq: fc.boolean(),
      collectionStyle: fc.constantFrom("block", "flow"),
      defaultKeyType: fc.constantFrom("PLAIN", "QUOTE_DOUBLE"),
    });
    const kinds = fc.constantFrom("Deployment", "CronJob");
    await fc.assert(
      fc.property(kinds, layout, fc.string(), async (kind, options, image) => {
        const source = stringify(workload(kind, { container: { image } }), {
          ...options,
          aliasDuplicateObjects: false,
        });
        const edited = await turnOff(source, [workload(kind)]);
        const expected = workload(kind, { container: { image }, pod: { [key]: false } });
        assert.deepEqual(parseAllDocuments(edited)[0].toJS(), JSON.parse(JSON.stringify(expected)));
        assert.equal(edited.replace(new RegExp(` *${key}: false\n|"${key}": false, `), ""), source);
      }),
    );
  });

  it("passes over a file that is nested too deep to read", async () => {
    assert.equal(
      await turnOff(`${text("api", "")}deep: ${"[".repeat(20_000)}${"]".repeat(20_000)}`),
      undefined,
    );
  });

  it("reads any text without failing, and has nothing more to change in what it wrote", async () => {
    const pieces = fc.array(
      fc.constantFrom(
        ...text("api", "").split(/(?<=[\s:])/),
        "*a",
        "&a ",
        "? ",
        "- ",
        "---\n",
        "selector: {",
      ),
    );
    await fc.assert(
      fc.property(pieces, fc.nat(150), async (inserted, at) => {
        const source = text("api", "").slice(0, at) + inserted.join("") + text("api", "").slice(at);
        const edited = await turnOff(source);
        assert.equal(edited && (await turnOff(edited)), edited);
      }),
    );
  });
});

describe("the label index", () => {
  it("selects what looking at everything would", async () => {
    const [name, value] = [fc.constantFrom("a", "b", "constructor"), fc.constantFrom("", "1", "2")];
    const labels = fc.dictionary(name, value);
    const rules = {
      In: (own, values) => values.includes(own),
      NotIn: (own, values) => !values.includes(own),
      Exists: (own) => own !== undefined,
      DoesNotExist: (own) => own === undefined,
    };
    const expression = fc.record({
      key: name,
      operator: fc.constantFrom(...Object.keys(rules)),
      values: fc.array(value),
    });
    await fc.assert(
      fc.property(
        fc.array(labels),
        labels,
        fc.array(expression, { maxLength: 2 }),
        (items, matchLabels, matchExpressions) => {
          const index = new LabelIndex();
          for (const [at, item] of items.entries()) index.add(at, "shop", item);
          index.add(-1, "other", matchLabels);
          const expected = [...items.keys()].filter((at) => {
            const own = new Map(Object.entries(items[at]));
            return (
              Object.entries(matchLabels).every(([key, value]) => own.get(key) === value) &&
              matchExpressions.every(({ key, operator, values }) =>
                rules[operator](own.get(key), values),
              )
            );
          });
          assert.deepEqual(
            index.select("shop", { matchLabels, matchExpressions }).sort((a, b) => a - b),
            expected,
          );
        },
      ),
    );
  });
});
