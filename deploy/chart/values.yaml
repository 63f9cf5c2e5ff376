image:
  # No image is published: build deploy/Dockerfile, and push it to a registry of yours.
  repository: fleetlog
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The configuration file, with the keys of docs/configuration.md. It becomes a ConfigMap, so
# secrets go under `credentials`.
config: {}

# Each is a key of a Secret of yours, and is mounted only in the services that use it:
#   slackBotToken: { secret: slack, key: bot-token }
# files/credentials.yaml lists the names.
credentials: {}

# The chart generates the admin key, the webhook secret, the salt and the bundled servers'
# passwords once. Where Helm cannot look them up again, as under Argo CD, name a Secret with the
# keys admin-key, webhook-secret, salt, nats-password, nats-route-password, postgres-password and
# executor-NAME, of letters and digits only; and name the two TLS Secrets too.
existingSecret: ""

# A Secret of kubeconfigs, one for each other cluster of the fleet.
kubeconfigsSecret: ""

# Or "::" in an IPv6 cluster, or "$(POD_IP)", which rules out port-forward.
listenAddress: 0.0.0.0

# For every service. Each can be set again under services.NAME, where a list replaces this one.
defaults:
  replicas: 2
  resources:
    requests: { cpu: 50m, memory: 192Mi }
    limits: { memory: 1Gi }
  # Such as OTEL_EXPORTER_OTLP_ENDPOINT, as a container's `env`.
  env: []
  volumes: []
  volumeMounts: []
  podAnnotations: {}
  # Such as iam.gke.io/gcp-service-account, for workload identity.
  serviceAccountAnnotations: {}
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""

services:
  records: { resources: { limits: { memory: 2Gi } } }
  watcher: { resources: { limits: { memory: 2Gi } } }
  gateway: { resources: { limits: { memory: 2Gi } } }
  # Commands are admitted against this limit.
  broker: { resources: { limits: { memory: 2Gi } } }

# The Service that has the release's name, through which the whole API is reached.
service:
  type: ClusterIP
  annotations: {}

ingress:
  # Setting it makes an Ingress.
  host: ""
  className: ""
  tlsSecret: ""
  annotations: {}

nats:
  # If false, give credentials.natsUrl.
  bundled: true
  # Servers if bundled, and copies of each stream: 1, 3 or 5.
  replicas: 3
  image: nats:2.10.29-alpine
  # For each server. JetStream may use nine tenths, and the default quotas add up to 26 GiB.
  storageGi: 40
  storageClass: ""
  # With tls.crt, tls.key and ca.crt, for *.RELEASE-nats.NAMESPACE.svc, as server and as client.
  # Default: generated.
  tlsSecret: ""
  # Each gets a login that can only take its own tasks and report on them.
  executors: []
  resources:
    requests: { cpu: 250m, memory: 1Gi }
    limits: { memory: 2Gi }
  nodeSelector: {}
  tolerations: []

postgres:
  # If false, give credentials.databaseUrl.
  bundled: true
  image: postgres:17
  storageGi: 100
  storageClass: ""
  # With tls.crt, tls.key and ca.crt, for RELEASE-postgres.NAMESPACE.svc. Default: generated.
  tlsSecret: ""
  resources:
    requests: { cpu: 250m, memory: 512Mi }
    limits: { memory: 2Gi }
  nodeSelector: {}
  tolerations: []

networkPolicy:
  enabled: true
  # Peers that may call the API. Default: anyone, since every route checks a credential.
  clients: []
  # Peers that may read the metrics.
  collectors:
    - namespaceSelector:
        matchExpressions:
          - key: kubernetes.io/metadata.name
            operator: In
            values: [gmp-system, gke-gmp-system, monitoring]
  # Peers that may reach the bundled NATS, beside fleetlog.
  executors:
    - namespaceSelector: {}
      podSelector: { matchLabels: { fleetlog.dev/executor: "true" } }
  # If any rule is given, the services reach only these, each other and DNS. Include the API servers.
  egress: []

platformAgent:
  # NAMESPACE/NAME of the PlatformAgent whose status gets the usage figures.
  name: ""
  # true or false forces PodMonitoring resources on or off. null makes them where that API is served.
  podMonitoring: null

# PodMonitoring for what runs beside fleetlog. The namespace defaults to the release's.
monitors:
  litellm: { enabled: false, namespace: "", port: 8080, labels: [app=litellm] }
  vllm: { enabled: false, namespace: "", port: 8000, labels: [app=vllm] }
  hindsight: { enabled: false, namespace: "", port: 8888, labels: [app=hindsight] }

example:
  # Installs the incidents class, whose sa: identities are then in the release's namespace.
  enabled: false
