# All that fleetlog needs in Kubernetes. Bind it to the ServiceAccount that fleetlog runs as.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetlog
rules:
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [kslate.dev]
    resources: [sharedcontexts]
    verbs: [list, watch]
  - apiGroups: [kslate.dev]
    resources: [sharedcontexts/status]
    verbs: [patch]
  # In every watched cluster, these two are enough.
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods, nodes]
    verbs: [list]
