{{- define "fleetlog.policy" -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "fleetlog.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "fleetlog.selector" . | nindent 6 }}
{{- end }}

{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
{{- $services := include "fleetlog.services" . | fromYaml }}
{{- $ours := include "fleetlog.anyOf" (list . (keys $services)) }}
{{- $dns := "{ ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }] }" }}
{{- $readers := list }}
{{- range $name, $service := $services }}
{{- if $service.database }}
{{- $readers = append $readers $name }}
{{- end }}
---
{{ include "fleetlog.policy" (list $ $name) }}
  policyTypes: [Ingress{{ if $policy.egress }}, Egress{{ end }}]
  ingress:
    - ports: [{ port: 7420 }]
      {{- if eq $name "minter" }}
      from: [{ podSelector: {{ include "fleetlog.anyOf" (list $ (list "broker")) }} }]
      {{- else if ne $name "records" }}
      from: [{ podSelector: {{ $ours }} }]
      {{- else if $policy.clients }}
      from:
        - podSelector: {{ include "fleetlog.anyOf" (list $ (append (keys $services) "test")) }}
        {{- toYaml $policy.clients | nindent 8 }}
      {{- end }}
    {{- /* A rule with no peers would admit everyone. */}}
    {{- with $policy.collectors }}
    - ports: [{ port: {{ $service.metrics.port }} }]
      from: {{ toJson . }}
    {{- end }}
  {{- with $policy.egress }}
  egress:
    - {{ $dns }}
    - to: [{ podSelector: {{ include "fleetlog.anyOf" (list $ (concat (keys $services) (list "nats" "postgres"))) }} }]
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- if .Values.nats.bundled }}
{{- $servers := include "fleetlog.anyOf" (list . (list "nats")) }}
---
{{ include "fleetlog.policy" (list . "nats") }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{ port: 4222 }, { port: 8222 }]
      from: [{ podSelector: {{ $ours }} }]
    - ports: [{ port: 6222 }]
      from: [{ podSelector: {{ $servers }} }]
    {{- if and .Values.nats.executors $policy.executors }}
    - ports: [{ port: 4222 }]
      from: {{ toJson $policy.executors }}
    {{- end }}
  egress:
    - {{ $dns }}
    - to: [{ podSelector: {{ $servers }} }]
{{- end }}
{{- if .Values.postgres.bundled }}
---
{{ include "fleetlog.policy" (list . "postgres") }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{ port: 5432 }]
      from: [{ podSelector: {{ include "fleetlog.anyOf" (list . $readers) }} }]
{{- end }}
{{- end }}
