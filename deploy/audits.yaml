# The audit streams. FLEETLOG_AUDITS names a file of the same shape that is laid over this one.
# Times are UTC. A stream with no checks is off.
streams:
  compliance-audit:
    name: Security & RBAC Posture Audit
    cron: "20 6 * * *"
    runner: collector
    declarable: [netpol-missing, default-sa-automount]
    checks:
      - privileged-container
      - host-namespace
      - hostpath-mount
      - cluster-admin-binding
      - wildcard-rbac
      - netpol-missing
      - default-sa-automount
      - podsecurity-gaps
      - image-floating-tag
      - unbound-sa-automount
      - lb-world-open
      - anonymous-rbac-binding
      - workload-identity-off
      - legacy-metadata
      - public-control-plane
      - kcc-object-wedged
      - configsync-reconciler-stalled
  obtainability-audit:
    name: Workload Reliability Audit
    cron: "50 6 * * *"
    runner: collector
    declarable: [no-pdb, no-hpa, hpa-cannot-scale, single-replica]
    checks:
      - no-requests
      - no-memory-limit
      - no-pdb
      - blocking-pdb
      - no-hpa
      - hpa-cannot-scale
      - rigid-scheduling
      - no-spread
      - probes-readiness
      - probes-liveness
      - single-replica
      - schedule-never-succeeds
      - rollout-drops-traffic
      - strategy-causes-downtime
      - cronjob-runs-overlap
      - service-selects-nothing
      - service-port-unresolved
      - liveness-preempts-readiness
      - spread-not-achieved
      - prestop-outlives-grace
      - rwo-claim-contended
      - hpa-floors-at-one
      - pdb-overlapping
      - untargeted-compute-class-workload
  security-patch-orchestrator:
    name: Upgrade & Patch Readiness Audit
    cron: "20 7 * * 1"
    checks:
      - master-behind
      - pool-skew
      - fleet-spread
      - no-channel
      - no-autoupgrade
      - no-autorepair
      - no-maintenance-window
      - blocking-exclusion
      - stale-image-type
      - no-notifications
    instructions: |
      Read gcloud container clusters describe and gcloud container get-server-config. Flag:
      - master-behind (major): a control plane older than the default version of its channel.
      - pool-skew (major): a node pool two or more minor versions behind its control plane.
      - fleet-spread (minor): a cluster two or more minor versions behind the fleet's newest.
      - no-channel (major): a cluster in no release channel.
      - no-autoupgrade (major): a node pool with automatic upgrades off.
      - no-autorepair (minor): a node pool with automatic repair off.
      - no-maintenance-window (minor): a cluster that may be upgraded at any hour.
      - blocking-exclusion (major): a maintenance exclusion in force on a cluster that is behind.
      - stale-image-type (major): a node pool whose image type the server no longer offers.
      - no-notifications (minor): a cluster that publishes no upgrade notifications.
  fleet-wide-cost-analysis:
    name: Fleet Waste Audit
    cron: "50 7 * * 1"
    checks:
      - overrequest
      - orphan-pv
      - unconsumed-pvc
      - unattached-disk
      - idle-address
      - orphan-lb
      - idle-nodepool
      - scaledown-blocked
      - terminal-pods
      - idle-namespace
    instructions: |
      Read kubectl get and top, and the lists of gcloud compute. Pass over what is under a week
      old, and give no price that you have not read. Each finding is minor. Flag:
      - overrequest: a workload that uses under a fifth of both the CPU and the memory it requests.
      - orphan-pv: a PersistentVolume that is Released or Available.
      - unconsumed-pvc: a bound claim that no pod mounts.
      - unattached-disk: a disk that has no user and backs no PersistentVolume.
      - idle-address: a reserved external address that is not in use.
      - orphan-lb: a forwarding rule made for a Service or Ingress that no longer exists.
      - idle-nodepool: a pool whose nodes run only DaemonSets and system pods.
      - scaledown-blocked: a nearly empty node that a budget or a pod's annotation keeps running.
      - terminal-pods: a namespace that keeps Succeeded or Failed pods.
      - idle-namespace: a namespace with no running pod that holds claims or load balancers.
  fleet-consistency-drift:
    name: Fleet Consistency Drift Audit
    cron: "20 8 * * 1"
    checks:
      - release-channel
      - shielded-nodes
      - secure-boot
      - integrity-monitoring
      - network-policy
      - private-nodes
      - private-endpoint
      - authorized-networks
      - logging-components
      - monitoring-components
      - managed-prometheus
      - binary-authorization
      - node-autoprovisioning
      - pool-autoscaling
      - intra-node-visibility
      - datapath-provider
      - label-keys
      - image-type
      - database-encryption
      - uncohorted
    instructions: |
      Read gcloud container clusters describe. A cohort is three or more clusters of one mode
      (Autopilot or Standard) and one environment, by their labels or else their names. Flag a
      cluster whose setting differs from the one that over half of its cohort has.
      These checks compare the setting of their name, and are major where the cluster is the less
      protected, and otherwise minor: shielded-nodes, secure-boot, integrity-monitoring,
      network-policy, private-nodes, private-endpoint, authorized-networks, binary-authorization,
      database-encryption.
      These do the same, and are minor: release-channel, logging-components, monitoring-components,
      managed-prometheus, node-autoprovisioning, pool-autoscaling, intra-node-visibility,
      datapath-provider, image-type, and label-keys, which compares the keys of the resource labels.
      Flag a cluster in no cohort as uncohorted (minor); the other checks do not apply to it.
  ai-security-audit:
    name: AI Workload Security Audit
    cron: "50 8 * * *"
    checks:
      - inference-endpoint-public
      - model-remote-code-trusted
      - weights-mount-writable
      - model-artifact-unpinned-source
      - model-credential-plaintext-env
      - model-image-floating-tag
    instructions: |
      Look at the workloads that serve or train a model, as their images, arguments or requests
      for accelerators show. Never quote a credential or a public address. Flag:
      - inference-endpoint-public (critical): one open to the internet with no sign-in before it.
      - model-remote-code-trusted (critical): one that sets trust-remote-code or its like.
      - weights-mount-writable (major): a server that can write to the volume of shared weights.
      - model-artifact-unpinned-source (major): a model fetched with no fixed revision or digest.
      - model-credential-plaintext-env (critical): a token given as a literal env value.
      - model-image-floating-tag (minor): an image with no digest, and no tag or one that moves.
  stockout-prevention:
    name: Fleet Stockout Prevention & Capacity Audit
    cron: "20 9 * * *"
    checks:
      - ccc-missing-fallbacks
      - ccc-no-ondemand-floor
      - ccc-large-vm-scarcity
      - ccc-priority-starvation
      - ccc-mixed-disk-generations
      - ccc-hyperdisk-incompatible
      - quota-exhaustion-risk
      - spot-scarcity-risk
      - single-zone-nodepool
      - reservation-mismatch-risk
      - autoscaler-out-of-resources
      - dangling-compute-class
    instructions: |
      Read kubectl get computeclasses and events, and gcloud's node pools, regions, reservations and
      beta compute advice. A check that starts with ccc- is of a custom ComputeClass. Flag:
      - ccc-missing-fallbacks (major): its priorities allow only one machine family.
      - ccc-no-ondemand-floor (major): every priority is Spot.
      - ccc-large-vm-scarcity (major): every priority needs the largest machines of its family.
      - ccc-priority-starvation (minor): so many scarce priorities come first that pods wait.
      - ccc-mixed-disk-generations (major): its pods have disks, but its families share no type.
      - ccc-hyperdisk-incompatible (major): its pods use Hyperdisk, which a priority cannot attach.
      - quota-exhaustion-risk (major): a regional quota that the clusters need is 80% used.
      - spot-scarcity-risk (major): a Spot pool with no fallback, where the advice shows scarcity.
      - single-zone-nodepool (minor): a pool that can grow in only one zone.
      - reservation-mismatch-risk (minor): a reservation that no pool's machine type and zone match.
      - autoscaler-out-of-resources (critical): a scale-up lacked stock or quota in the last day.
      - dangling-compute-class (critical): a workload selects a ComputeClass that does not exist.
  gcp-networking-fabric-audit:
    name: GCP Networking Fabric & VPC IPAM Audit
    cron: "0 8 * * *"
    checks:
      - subnet-ip-exhaustion
      - cloud-nat-exhaustion
      - psc-routing-deadlock
      - mtu-packet-fragmentation
      - cloud-armor-false-positive
    instructions: |
      Read gcloud compute (subnets, routers, forwarding rules, networks, security policies) and
      gcloud logging read, for the networks that the clusters use. Flag:
      - subnet-ip-exhaustion (major): a node or pod range that is 80% allocated.
      - cloud-nat-exhaustion (major): a NAT gateway that dropped connections for lack of ports in
        the last day, or whose status asks for more addresses.
      - psc-routing-deadlock (major): a Private Service Connect endpoint that is not accepted.
      - mtu-packet-fragmentation (minor): peered networks whose MTUs differ.
      - cloud-armor-false-positive (major): a rule whose logs show that it denies the fleet's own
        clients or health checks.
  gce-compute-fleet-audit:
    name: GCE Compute Engine and MIG Fleet Audit
    cron: "45 7 * * *"
  upgrade-retrospective:
    name: Upgrade Retrospective
