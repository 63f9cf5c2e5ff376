{{/* Every service, with the values that apply to it. */}}
{{- define "fleetlog.services" -}}
{{- $services := .Files.Get "files/services.yaml" | fromYaml -}}
{{- range $name, $service := $services -}}
{{- $own := get $.Values.services $name | default dict -}}
{{- $_ := set $service "values" (mergeOverwrite (deepCopy $.Values.defaults) $own) -}}
{{- $_ := set $service "metrics" ($service.metrics | default (dict "port" 7421 "name" "metrics")) -}}
{{- end -}}
{{- toYaml $services -}}
{{- end -}}

{{/* The credentials that are mounted in one service, from (list ROOT SERVICE). */}}
{{- define "fleetlog.credentials" -}}
{{- $root := first . -}}
{{- $given := deepCopy $root.Values.credentials -}}
{{- range $server, $name := dict "nats" "natsCa" "postgres" "databaseCa" -}}
{{- if (get $root.Values $server).bundled -}}
{{- $_ := set $given $name (dict "secret" (include "fleetlog.tlsSecret" (list $root $server)) "key" "ca.crt") -}}
{{- end -}}
{{- end -}}
{{- $mounted := dict -}}
{{- range $name, $known := $root.Files.Get "files/credentials.yaml" | fromYaml -}}
{{- $source := get $given $name -}}
{{- if and (not $source) $known.generated -}}
{{- $source = dict "secret" (include "fleetlog.secret" $root) "key" $known.generated -}}
{{- end -}}
{{- $wanted := and (or (not $known.services) (has (last $) $known.services)) (not (has (last $) ($known.except | default list))) -}}
{{- if and $source $wanted -}}
{{- $_ := set $mounted $name (dict "secret" $source.secret "key" $source.key "variable" ($known.variable | default "")) -}}
{{- end -}}
{{- end -}}
{{- toYaml $mounted -}}
{{- end -}}

{{/* Kubernetes' restricted profile, for the pod of a user with this id. */}}
{{- define "fleetlog.confinedPod" -}}
# A Service named fleetlog would otherwise set FLEETLOG_PORT.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: {{ . }}
  runAsGroup: {{ . }}
  fsGroup: {{ . }}
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: { type: RuntimeDefault }
{{- end -}}

{{- define "fleetlog.confinedContainer" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
{{- end -}}

{{- define "fleetlog.image" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end -}}

{{/* Where a component's pods go, from (list ROOT COMPONENT VALUES). */}}
{{- define "fleetlog.placement" -}}
imagePullSecrets: {{ toJson (first .).Values.image.pullSecrets }}
nodeSelector: {{ toJson (last .).nodeSelector }}
tolerations: {{ toJson (last .).tolerations }}
topologySpreadConstraints:
  {{- range $key := list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
  - topologyKey: {{ $key }}
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- include "fleetlog.selector" (initial $) | nindent 8 }}
  {{- end }}
{{- end -}}

{{- define "fleetlog.podIP" -}}
- name: POD_IP
  valueFrom: { fieldRef: { fieldPath: status.podIP } }
{{- end -}}

{{/* A variable from the chart's own Secret: (list ROOT VARIABLE KEY). */}}
{{- define "fleetlog.password" -}}
- name: {{ index . 1 }}
  valueFrom: { secretKeyRef: { name: {{ include "fleetlog.secret" (first .) | quote }}, key: {{ last . }} } }
{{- end -}}

{{- define "fleetlog.claim" -}}
volumeClaimTemplates:
  - metadata: { name: data }
    spec:
      accessModes: [ReadWriteOnce]
      {{- with .storageClass }}
      storageClassName: {{ quote . }}
      {{- end }}
      resources: { requests: { storage: {{ int .storageGi }}Gi } }
{{- end -}}

{{/* Of (list ROOT COMPONENT). */}}
{{- define "fleetlog.budget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "fleetlog.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "fleetlog.selector" . | nindent 6 }}
{{- end -}}
