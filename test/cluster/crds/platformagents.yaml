# A stand-in for the kube-agents operator's.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: platformagents.kubeagents.x-k8s.io
spec:
  group: kubeagents.x-k8s.io
  scope: Namespaced
  names: { kind: PlatformAgent, plural: platformagents }
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: { status: {} }
      schema:
        openAPIV3Schema: { type: object, x-kubernetes-preserve-unknown-fields: true }
