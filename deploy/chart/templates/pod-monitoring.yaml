{{- /* Of (list NAME NAMESPACE SELECTOR PORT). */}}
{{- define "fleetlog.podMonitoring" -}}
apiVersion: monitoring.googleapis.com/v1
kind: PodMonitoring
metadata: { name: {{ index . 0 }}-monitoring, namespace: {{ index . 1 | quote }} }
spec:
  selector: {{ index . 2 }}
  endpoints: [{ port: {{ index . 3 }}, path: /metrics, interval: 30s }]
{{- end }}

{{- $wanted := .Values.platformAgent.podMonitoring }}
{{- if not (kindIs "bool" $wanted) }}
{{- $wanted = .Capabilities.APIVersions.Has "monitoring.googleapis.com/v1/PodMonitoring" }}
{{- end }}
{{- if $wanted }}
{{- $release := include "fleetlog.name" . }}
{{- $others := list }}
{{- range $name, $service := include "fleetlog.services" . | fromYaml }}
{{- with $service.metrics.monitor }}
---
{{ include "fleetlog.podMonitoring" (list (print $release "-" .) $.Release.Namespace (include "fleetlog.anyOf" (list $ (list $name))) $service.metrics.name) }}
{{- else }}
{{- $others = append $others $name }}
{{- end }}
{{- end }}
---
{{ include "fleetlog.podMonitoring" (list $release .Release.Namespace (include "fleetlog.anyOf" (list . $others)) "metrics") }}
{{- range $name, $monitor := .Values.monitors }}
{{- if $monitor.enabled }}
{{- $labels := dict }}
{{- range $monitor.labels }}
{{- $_ := set $labels (splitList "=" . | first) (splitList "=" . | last) }}
{{- end }}
---
{{ include "fleetlog.podMonitoring" (list $name ($monitor.namespace | default $.Release.Namespace) (toJson (dict "matchLabels" $labels)) $monitor.port) }}
{{- end }}
{{- end }}
{{- end }}
