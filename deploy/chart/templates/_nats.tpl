{{- define "fleetlog.executorVariable" -}}
EXECUTOR_{{ upper . | replace "-" "_" }}
{{- end -}}

{{- define "fleetlog.natsConfig" -}}
server_name: $POD_NAME
host: $LISTEN
port: 4222
http_port: 8222
tls { cert_file: /tls/tls.crt, key_file: /tls/tls.key }
jetstream {
  store_dir: /data
  # Without this, a power cut loses acknowledged writes.
  sync_interval: always
  max_file_store: {{ div (mul .Values.nats.storageGi 1024 9) 10 }}Mi
}
authorization {
  users: [
    { user: fleetlog, password: $FLEETLOG_QUOTED }
    {{- range .Values.nats.executors }}
    {
      user: "executor-{{ . }}"
      password: ${{ include "fleetlog.executorVariable" . }}_QUOTED
      permissions {
        # The last tells it the server's time.
        publish: ["fleetlog.executors.{{ . }}.*", "chat.executor.{{ . }}", "$JS.API.STREAM.INFO.CHAT"]
        subscribe: ["_INBOX_{{ . }}.>"]
      }
    }
    {{- end }}
  ]
}
{{- if gt (int .Values.nats.replicas) 1 }}
cluster {
  name: fleetlog
  host: $LISTEN
  port: 6222
  # Addresses change with each pod, and are not in the certificate.
  no_advertise: true
  routes: $ROUTES
  authorization { user: route, password: $ROUTE_QUOTED }
  tls { cert_file: /tls/tls.crt, key_file: /tls/tls.key, ca_file: /tls/ca.crt }
}
{{- end }}
{{ end -}}
