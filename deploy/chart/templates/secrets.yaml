{{- /* Each is made once, and outlives the release as the volumes do. */}}
{{- if not .Values.existingSecret }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace (include "fleetlog.secret" .)).data | default dict }}
{{- $keys := list "admin-key" "webhook-secret" "salt" "nats-password" "nats-route-password" "postgres-password" }}
{{- range .Values.nats.executors }}
{{- $keys = append $keys (print "executor-" .) }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "fleetlog.metadata" (list . "generated") | nindent 2 }}
  annotations: { helm.sh/resource-policy: keep }
data:
  {{- range $keys }}
  {{ . }}: {{ get $kept . | default (randAlphaNum 40 | b64enc) }}
  {{- end }}
{{- end }}
{{- range $server := list "nats" "postgres" }}
{{- $values := get $.Values $server }}
{{- if and $values.bundled (not $values.tlsSecret) }}
{{- $data := (lookup "v1" "Secret" $.Release.Namespace (include "fleetlog.tlsSecret" (list $ $server))).data }}
{{- if not $data }}
{{- $host := include "fleetlog.host" (list $ $server) }}
{{- $authority := genCA (print "fleetlog " $server " authority") 3650 }}
{{- $signed := genSignedCert $server nil (list $host (print "*." $host) "localhost") 3650 $authority }}
{{- $data = dict "ca.crt" (b64enc $authority.Cert) "tls.crt" (b64enc $signed.Cert) "tls.key" (b64enc $signed.Key) }}
{{- end }}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata:
  {{- include "fleetlog.metadata" (list $ (print $server "-tls")) | nindent 2 }}
  annotations: { helm.sh/resource-policy: keep }
data: {{ toJson $data }}
{{- end }}
{{- end }}
