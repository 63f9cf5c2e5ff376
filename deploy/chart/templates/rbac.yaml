{{- $services := include "fleetlog.services" . | fromYaml }}
{{- $release := include "fleetlog.name" . }}
{{- /* With the namespace, so that releases of one name can share a cluster. */}}
{{- $prefix := printf "%s:%s" $release .Release.Namespace }}
{{- range $name, $service := $services }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "fleetlog.metadata" (list $ $name) | nindent 2 }}
  annotations: {{ toJson $service.values.serviceAccountAnnotations }}
automountServiceAccountToken: false
{{- end }}
{{- range $role, $rules := .Files.Get "files/roles.yaml" | fromYaml }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: "{{ $prefix }}:{{ $role }}" }
rules: {{ toJson $rules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: "{{ $prefix }}:{{ $role }}" }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "{{ $prefix }}:{{ $role }}" }
subjects:
  {{- range $name, $service := $services }}
  {{- if has $role ($service.roles | default list) }}
  - { kind: ServiceAccount, name: {{ $release }}-{{ $name }}, namespace: {{ quote $.Release.Namespace }} }
  {{- end }}
  {{- end }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: "{{ $prefix }}:view" }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view }
subjects:
  - { kind: ServiceAccount, name: {{ $release }}-broker, namespace: {{ quote .Release.Namespace }} }
{{- with .Values.platformAgent.name }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: "{{ $prefix }}:usage", namespace: {{ dir . | quote }} }
rules:
  - apiGroups: [kubeagents.x-k8s.io]
    resources: [platformagents/status]
    resourceNames: [{{ base . | quote }}]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: "{{ $prefix }}:usage", namespace: {{ dir . | quote }} }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: "{{ $prefix }}:usage" }
subjects:
  - { kind: ServiceAccount, name: {{ $release }}-usage, namespace: {{ quote $.Release.Namespace }} }
{{- end }}
