import assert from "node:assert/strict";
import * as fc from "fast-check";
import { gcloud } from "../../../services/broker/gcloud-policy.ts";
import { argumentsOf } from "../../../services/broker/grammar.ts";
import { kubectl } from "../../../services/broker/kubectl-policy.ts";
import { judge } from "../../../services/broker/policy.ts";
import { clusterFor, placeOf } from "../../../services/broker/targets.ts";

const judged = (line) => judge(line.split(" "));

const refused = {
  "executable.allowlist": ["sh -c id", "/usr/bin/kubectl get pods", "git status", "constructor"],
  "kubernetes.read-only": [
    ...["kubectl", "kubectl delete pod a --force", "kubectl -n get delete pods"],
    ...["kubectl apply -f -", "kubectl exec a -- env", "kubectl config view --raw"],
    ...["kubectl create token default", "kubectl rollout restart deploy/a", "kubectl rollout"],
    ...["kubectl auth reconcile", "kubectl cluster-info dump", "kubectl view-secret a"],
    ...["kubectl get-all", "kubectl top secrets", "kubectl __complete get secrets"],
  ],
  "kubernetes.secret-read-forbidden": [
    ...["secret", "secrets", "Secret", "SECRETS", "secrets.v1.", "secret.v1", "secrets."],
    ...["pods,secrets", "secrets,pods a", "all,secret", "secret/a", "pod/a secrets.v1./b"],
    ...["pods a secret/b", "-o yaml -n kube-system secrets", "-Aoyaml secrets"],
  ]
    .flatMap((objects) => [`kubectl get ${objects}`, `kubectl -n a get ${objects}`])
    .concat(
      "kubectl describe secret a",
      "kubectl logs secret/a",
      "kubectl rollout history secret/a",
    )
    .concat("kubectl wait secret/a --for=jsonpath={.data.a}=YQ=="),
  "kubernetes.raw-forbidden": ["--raw /api/v1/secrets", "nodes a --subresource=proxy"].map(
    (rest) => `kubectl get ${rest}`,
  ),
  "kubernetes.file-read-forbidden": [
    ...["-f a", "-Af a", "-fa", "--filename=a", "-k .", "pods -o go-template-file=/a"],
    ...[
      "pods -ojsonpath-file=/a",
      "pods -o=custom-columns-file=/a",
      "pods -o json -o templatefile",
    ],
  ].map((rest) => `kubectl get ${rest}`),
  "kubernetes.identity-change-forbidden": [
    ...["-s a", "-sa", "-As a", "--server=a", "--token a", "--user a", "--kubeconfig a"],
    ...["--cluster a", "--insecure-skip-tls-verify", "--client-key a", "--tls-server-name a"],
  ].map((rest) => `kubectl get pods ${rest}`),
  "identity.caller-supplied-impersonation": [
    ...["kubectl --as admin get pods", "kubectl auth can-i get pods --as-group=a"],
    "gcloud projects list --impersonate-service-account=a",
  ],
  "kubernetes.kuberc-forbidden": ["kubectl get pods --kuberc=a"],
  "kubernetes.file-write-forbidden": ["kubectl get pods --cache-dir /a", "kubectl --profile=cpu"],
  "kubernetes.token-disclosure": ["kubectl get pods -v9", "kubectl get pods -Av=9"],
  "kubernetes.flag-not-allowed": ["kubectl get pods --cache_dir=a", "kubectl get -- secrets"],
  "kubernetes.unreadable-command": [
    ...["kubectl --new get delete", "kubectl get pods -n", "kubectl get ſecrets"],
    ...["kubectl get pods/a/../../secrets", "kubectl get pods -n a/secrets", "kubectl get po -o x"],
  ],
  "gcp.read-only": ["gcloud container clusters delete a", "gcloud compute ssh a", "gcloud beta"],
  "gcp.token-disclosure": [
    ...["gcloud auth print-access-token", "gcloud config config-helper", "gcloud info --log-http"],
    ...["gcloud secrets versions access 1", "gcloud config get proxy/password"],
  ],
  "gcp.credential-replacement": ["gcloud auth login", "gcloud config set account a"],
  "tool.self-modification": ["gcloud components update"],
  "gcp.flags-file-forbidden": ["gcloud projects list --flags-file=a"],
  "gcp.identity-change-forbidden": [
    ...["gcloud --account a projects list", "gcloud compute disks describe https://a.example/b"],
  ],
  "gcp.file-write-forbidden": ["gcloud container clusters get-credentials a"],
  "gcp.flag-not-allowed": ["gcloud projects list --flags-f=a"],
  "gcp.unreadable-command": ["gcloud --new projects list"],
};

const rewritten = {
  "kubectl -n a get pods -Aowide": "get pods --namespace=a --all-namespaces --output=wide",
  "kubectl get pods secrets -l --raw": "get pods secrets --selector=--raw",
  "kubectl get externalsecrets,secretstores": "get externalsecrets,secretstores",
  "kubectl logs -fp a -c=b --tail -1": "logs a --follow --previous --container=b --tail=-1",
  "kubectl rollout -n a status deploy/b -w=false":
    "rollout status deploy/b --namespace=a --watch=false",
  "kubectl get po -o jsonpath={.a/file}": "get po --output=jsonpath={.a/file}",
  "kubectl auth can-i get secrets": "auth can-i get secrets",
  "kubectl explain secret --recursive": "explain secret --recursive",
  "gcloud --project p container clusters list -z a": "container clusters list --project=p --zone=a",
  "gcloud logging read url=https://a --limit 5": "logging read url=https://a --limit=5",
};

describe("the command policy", () => {
  for (const [rule, lines] of Object.entries(refused)) {
    it(`blocks under ${rule}`, () => {
      for (const line of lines) assert.equal(judged(line).block?.rule, rule, line);
    });
  }

  it("writes what it allows with every value attached to its flag", () => {
    for (const [line, expected] of Object.entries(rewritten))
      assert.equal(argumentsOf(judged(line).command).join(" "), expected);
  });

  it("blocks a verb that hides in one word", () =>
    assert.equal(
      judge(["kubectl", "rollout history", "secret/a"]).block.rule,
      "kubernetes.read-only",
    ));

  const known = [...Object.values(refused).flat(), ...Object.keys(rewritten)];
  const word = fc.oneof(
    { weight: 9, arbitrary: fc.constantFrom(...known.flatMap((line) => line.split(" "))) },
    fc.string({ unit: "binary" }),
    fc.string().map((text) => `-${text}`),
  );
  const argv = fc
    .tuple(
      fc.constantFrom(...known, "kubectl get", "kubectl logs"),
      fc.array(word, { maxLength: 4 }),
    )
    .map(([line, more]) => [...line.split(" "), ...more]);

  it("gives closed labels for anything, and reads what it wrote as the same command", async () => {
    const labels = new Set(["other", ...kubectl.labels, ...gcloud.labels]);
    const holds = (words) => {
      const verdict = judge(words);
      assert.ok(labels.has(verdict.subcommand));
      if (verdict.block) return;
      const written = argumentsOf(verdict.command);
      assert.deepEqual(judge([verdict.tool, ...written]), verdict);
      const forbidden = /^--(raw|filename|server|token|as|kubeconfig|v|flags-file)(=|$)|^-[^-]/;
      assert.ok(!written.some((one) => forbidden.test(one)));
    };
    await fc.assert(fc.property(argv, holds), { numRuns: 2000 });
  });

  it("quotes no value when it blocks", () => {
    for (const line of ["Planted", "kubectl Planted", "kubectl get po --token=Planted"].concat(
      "kubectl get po -o Planted",
      "gcloud compute Planted",
      "kubectl --x=Planted",
    ))
      assert.doesNotMatch(judged(line).block.message, /Planted/);
  });
});

describe("a command's target", () => {
  const [a, b] = ["a", "b"].map((name) => ({ name, context: name }));
  const choose = (clusters, line, given?, problems = new Map()) => {
    const { tool, command } = judged(line);
    return clusterFor({ clusters, problems }, tool, command, given);
  };

  it("is the cluster that it names, or the only one", () => {
    assert.equal(choose([a], "kubectl get pods"), a);
    assert.equal(choose([a, b], "kubectl get pods", "b"), b);
    assert.equal(choose([a, b], "kubectl --context b get pods"), b);
    assert.equal(choose([a, b], "gcloud projects list"), undefined);
    assert.equal(choose([], "kubectl version --client"), undefined);
  });

  it("is never guessed", () => {
    assert.throws(() => choose([a, b], "kubectl get pods"), /name one cluster, of a, b/);
    assert.throws(() => choose([a], "kubectl get pods --context b"), /name one/);
    assert.throws(() => choose([a, b], "kubectl get pods --context b", "a"), /name one/);
    assert.throws(() => choose([a], "kubectl get pods", undefined, new Map([["b", "?"]])), /name/);
    assert.throws(() => choose([], "kubectl version --client=false"), { code: "NOT_CONFIGURED" });
  });

  it("has the workload that the watcher would give it", () => {
    const place = { namespace: "shop", workload: "cart" };
    for (const rest of ["logs cart-7d9f8b6c5d-x2x4z", "get deploy cart", "rollout status sts/cart"])
      assert.deepEqual(placeOf(judged(`kubectl -n shop ${rest}`).command), place);
    for (const rest of ["get configmap cart", "get pod xoxb-1234567890-abc", "get pod A_B"])
      assert.equal(placeOf(judged(`kubectl ${rest}`).command).workload, undefined);
  });
});
