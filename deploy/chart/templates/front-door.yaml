{{- /* Any service would do, for each forwards to the others. Records are the busiest. */}}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "fleetlog.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "fleetlog.selector" (list . "api") | nindent 4 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "fleetlog.selector" (list . "records") | nindent 4 }}
  ports: [{ name: http, port: 7420, targetPort: http }]
{{- if .Values.ingress.host }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "fleetlog.metadata" (list . "api") | nindent 2 }}
  annotations: {{ toJson .Values.ingress.annotations }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - hosts: [{{ quote .Values.ingress.host }}]
      {{- with .Values.ingress.tlsSecret }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ quote .Values.ingress.host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend: { service: { name: {{ include "fleetlog.name" . }}, port: { name: http } } }
{{- end }}
