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
  gcp-networking-fabric-audit:
    name: GCP Networking Fabric & VPC IPAM Audit
    cron: "0 8 * * *"
    checks:
      - subnet-ip-exhaustion
      - cloud-nat-exhaustion
      - psc-routing-deadlock
      - mtu-packet-fragmentation
      - cloud-armor-false-positive
  gce-compute-fleet-audit:
    name: GCE Compute Engine and MIG Fleet Audit
    cron: "45 7 * * *"
  upgrade-retrospective:
    name: Upgrade Retrospective
