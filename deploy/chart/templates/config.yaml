{{- $credentials := .Files.Get "files/credentials.yaml" | fromYaml }}
{{- range $name, $_ := .Values.credentials }}
{{- if not (hasKey $credentials $name) }}
{{- fail (printf "credentials.%s: expected one of %s" $name (keys $credentials | sortAlpha | join ", ")) }}
{{- end }}
{{- end }}
{{- $chartSets := dict "host" "listenAddress" "port" "" "metricsPort" "" "serviceUrl" "" "kubeconfig" "" "clusters" "kubeconfigsSecret" "replicas" "nats.replicas" "platformAgent" "platformAgent.name" }}
{{- range $key, $_ := .Values.config }}
{{- if hasKey $credentials (trimSuffix "File" $key) }}
{{- fail (printf "config.%s: every service would get it; use credentials.%s" $key (trimSuffix "File" $key)) }}
{{- else if hasKey $chartSets $key }}
{{- fail (printf "config.%s: the chart sets it%s" $key (get $chartSets $key | empty | ternary "" (print ", from " (get $chartSets $key)))) }}
{{- end }}
{{- end }}
{{- range $server, $url := dict "nats" "natsUrl" "postgres" "databaseUrl" }}
{{- if eq (get $.Values $server).bundled (hasKey $.Values.credentials $url) }}
{{- fail (printf "credentials.%s: give it exactly when %s.bundled is false" $url $server) }}
{{- end }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "fleetlog.metadata" (list . "config") | nindent 2 }}
data:
  fleetlog.yaml: {{ toPrettyJson .Values.config | quote }}
