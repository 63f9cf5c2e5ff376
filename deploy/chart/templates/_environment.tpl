{{/*
Of (list ROOT NAME). The broker shows the minter its ServiceAccount, which no other service can,
where any of them could give itself a token of fleetlog's.
*/}}
{{- define "fleetlog.callsMinter" -}}
{{- $config := (first .).Values.config -}}
{{- if and (eq (index . 1) "broker") $config.githubAppId (not $config.minterUrl) }}yes{{ end -}}
{{- end -}}

{{/* What the chart decides for one service, from (list ROOT NAME SERVICE). */}}
{{- define "fleetlog.environment" -}}
{{- $root := first . -}}
{{- $name := index . 1 -}}
{{- $service := last . -}}
{{- $values := $root.Values -}}
{{ include "fleetlog.podIP" $root }}
- { name: FLEETLOG_CONFIG, value: /etc/fleetlog/fleetlog.yaml }
- { name: FLEETLOG_HOST, value: {{ quote $values.listenAddress }} }
- { name: FLEETLOG_METRICS_PORT, value: {{ quote $service.metrics.port }} }
- { name: FLEETLOG_SERVICE_URL, value: "http://{{ include "fleetlog.host" (list $root "{service}") }}:7420" }
- { name: FLEETLOG_REPLICAS, value: {{ quote $values.nats.replicas }} }
{{- if $service.roles }}
- { name: FLEETLOG_KUBECONFIG, value: in-cluster }
{{- end }}
{{- if and $service.fleet $values.kubeconfigsSecret }}
- { name: FLEETLOG_CLUSTERS, value: "in-cluster,/run/kubeconfigs" }
{{- end }}
{{- if include "fleetlog.callsMinter" . }}
- { name: FLEETLOG_MINTER_URL, value: "http://{{ include "fleetlog.host" (list $root "minter") }}:7420/token" }
- { name: FLEETLOG_MINTER_TOKEN_FILE, value: /run/fleetlog/minterToken }
{{- end }}
{{- if eq $name "minter" }}
- { name: FLEETLOG_MINTER_CALLER, value: "sa:{{ $root.Release.Namespace }}/{{ include "fleetlog.name" $root }}-broker" }
{{- end }}
{{- if and (eq $name "usage") $values.platformAgent.name }}
- { name: FLEETLOG_PLATFORM_AGENT, value: {{ quote $values.platformAgent.name }} }
{{- end }}
{{- if $values.nats.bundled }}
{{ include "fleetlog.password" (list $root "NATS_PASSWORD" "nats-password") }}
- name: NATS_URL
  value: {{ include "fleetlog.natsServers" (list $root "tls://fleetlog:$(NATS_PASSWORD)@" ":4222") }}
- name: FLEETLOG_NATS_MONITOR_URL
  value: {{ include "fleetlog.natsServers" (list $root "http://" ":8222") }}
{{- end }}
{{- if and $values.postgres.bundled $service.database }}
{{ include "fleetlog.password" (list $root "POSTGRES_PASSWORD" "postgres-password") }}
- name: DATABASE_URL
  value: postgres://fleetlog:$(POSTGRES_PASSWORD)@{{ include "fleetlog.host" (list $root "postgres") }}:5432/fleetlog?sslmode=verify-full&sslrootcert=/run/fleetlog/databaseCa
{{- end }}
{{- end -}}
