# The rules of each ClusterRole. None changes a workload, or reads a Secret.
identities:
  - { apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create] }
classes:
  - { apiGroups: [kslate.dev], resources: [sharedcontexts], verbs: [list, watch] }
  - { apiGroups: [kslate.dev], resources: [sharedcontexts/status], verbs: [patch] }
watcher:
  - { apiGroups: [""], resources: [events], verbs: [list, watch] }
  - { apiGroups: [""], resources: [pods, nodes], verbs: [list] }
audit:
  - apiGroups: [""]
    resources:
      [namespaces, nodes, pods, services, serviceaccounts, limitranges, persistentvolumeclaims]
    verbs: [list]
  - { apiGroups: [apps], resources: [deployments, statefulsets, daemonsets], verbs: [list] }
  - { apiGroups: [batch], resources: [cronjobs, jobs], verbs: [list] }
  - { apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list] }
  - { apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list] }
  - { apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list] }
  - { apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [list] }
  - apiGroups: [rbac.authorization.k8s.io]
    resources: &rbac [roles, rolebindings, clusterroles, clusterrolebindings]
    verbs: [list]
# Beside Kubernetes' own `view`, which has nothing that is not in a namespace.
broker:
  - { apiGroups: [""], resources: [nodes, persistentvolumes], verbs: &read [get, list, watch] }
  - { apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: *read }
  - { apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: *read }
  - { apiGroups: [networking.k8s.io], resources: [ingressclasses], verbs: *read }
  - { apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: *read }
  - { apiGroups: [metrics.k8s.io], resources: [nodes, pods], verbs: *read }
  - { apiGroups: [rbac.authorization.k8s.io], resources: *rbac, verbs: *read }
