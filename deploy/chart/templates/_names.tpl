{{- define "fleetlog.name" -}}
{{- $name := contains "fleetlog" .Release.Name | ternary .Release.Name (printf "%s-fleetlog" .Release.Name) -}}
{{- if gt (len $name) 35 -}}
{{- $name = printf "%s-%s" (trunc 28 $name | trimSuffix "-") (sha256sum $name | trunc 6) -}}
{{- end -}}
{{- $name -}}
{{- end -}}

{{/* Of (list ROOT COMPONENT), as are the next two. */}}
{{- define "fleetlog.selector" -}}
app.kubernetes.io/name: fleetlog
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{- define "fleetlog.metadata" -}}
name: {{ include "fleetlog.name" (first .) }}-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "fleetlog.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
{{- end -}}

{{- define "fleetlog.host" -}}
{{ include "fleetlog.name" (first .) }}-{{ last . }}.{{ (first .).Release.Namespace }}.svc
{{- end -}}

{{/* A selector of several components, from (list ROOT COMPONENTS). */}}
{{- define "fleetlog.anyOf" -}}
{{- $labels := dict "app.kubernetes.io/name" "fleetlog" "app.kubernetes.io/instance" (first .).Release.Name -}}
{{- $among := dict "key" "app.kubernetes.io/component" "operator" "In" "values" (sortAlpha (last .)) -}}
{{- toJson (dict "matchLabels" $labels "matchExpressions" (list $among)) -}}
{{- end -}}

{{- define "fleetlog.secret" -}}
{{ .Values.existingSecret | default (printf "%s-generated" (include "fleetlog.name" .)) }}
{{- end -}}

{{/* Of (list ROOT SERVER), which is nats or postgres. */}}
{{- define "fleetlog.tlsSecret" -}}
{{ (get (first .).Values (last .)).tlsSecret | default (printf "%s-%s-tls" (include "fleetlog.name" (first .)) (last .)) }}
{{- end -}}

{{/* The bundled NATS servers' names, each between a prefix and a suffix: (list ROOT PREFIX SUFFIX). */}}
{{- define "fleetlog.natsServers" -}}
{{- $root := first . -}}
{{- $all := list -}}
{{- range $number := until (int $root.Values.nats.replicas) -}}
{{- $host := printf "%s-nats-%d.%s" (include "fleetlog.name" $root) $number (include "fleetlog.host" (list $root "nats")) -}}
{{- $all = append $all (print (index $ 1) $host (index $ 2)) -}}
{{- end -}}
{{- join "," $all -}}
{{- end -}}
