{{- if .Values.nats.bundled }}
{{- $this := list . "nats" }}
{{- $config := include "fleetlog.natsConfig" . }}
{{- $passwords := dict "FLEETLOG" "nats-password" "ROUTE" "nats-route-password" }}
{{- range .Values.nats.executors }}
{{- $_ := set $passwords (include "fleetlog.executorVariable" .) (print "executor-" .) }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "fleetlog.metadata" $this | nindent 2 }}
data:
  nats.conf: |
    {{- $config | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "fleetlog.metadata" $this | nindent 2 }}
spec:
  clusterIP: None
  # The servers must find each other before any is ready.
  publishNotReadyAddresses: true
  selector:
    {{- include "fleetlog.selector" $this | nindent 4 }}
  ports: [{ name: nats, port: 4222, targetPort: nats }]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "fleetlog.metadata" $this | nindent 2 }}
spec:
  serviceName: {{ include "fleetlog.name" . }}-nats
  replicas: {{ .Values.nats.replicas }}
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "fleetlog.selector" $this | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "fleetlog.selector" $this | nindent 8 }}
      annotations:
        checksum/config: {{ sha256sum $config | quote }}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      {{- include "fleetlog.confinedPod" 1000 | nindent 6 }}
      {{- include "fleetlog.placement" (append $this .Values.nats) | nindent 6 }}
      containers:
        - name: nats
          image: {{ quote .Values.nats.image }}
          command: [nats-server, --config, /etc/nats/nats.conf]
          # nats-server parses a variable's value, so text goes in quotes.
          env:
            {{- include "fleetlog.podIP" . | nindent 12 }}
            - name: POD
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
            - { name: POD_NAME, value: '"$(POD)"' }
            - { name: LISTEN, value: {{ quote .Values.listenAddress | squote }} }
            {{- range $variable, $key := $passwords }}
            {{- include "fleetlog.password" (list $ $variable $key) | nindent 12 }}
            - { name: {{ $variable }}_QUOTED, value: '"$({{ $variable }})"' }
            {{- end }}
            - name: ROUTES
              value: '[{{ include "fleetlog.natsServers" (list . "\"tls://route:$(ROUTE)@" ":6222\"") }}]'
          ports:
            - { name: nats, containerPort: 4222 }
            - { name: cluster, containerPort: 6222 }
            - { name: monitor, containerPort: 8222 }
          # Passes once its streams have caught up, so an upgrade takes one server at a time.
          startupProbe:
            httpGet: { path: /healthz, port: monitor }
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 720
          livenessProbe:
            httpGet: { path: "/healthz?js-enabled-only=true", port: monitor }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: "/healthz?js-server-only=true", port: monitor }
            timeoutSeconds: 5
          resources: {{ toJson .Values.nats.resources }}
          {{- include "fleetlog.confinedContainer" . | nindent 10 }}
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: config, mountPath: /etc/nats, readOnly: true }
            - { name: tls, mountPath: /tls, readOnly: true }
      volumes:
        - { name: config, configMap: { name: {{ include "fleetlog.name" . }}-nats } }
        - name: tls
          secret: { secretName: {{ include "fleetlog.tlsSecret" $this | quote }}, defaultMode: 0440 }
  {{- include "fleetlog.claim" .Values.nats | nindent 2 }}
{{- if gt (int .Values.nats.replicas) 1 }}
---
{{ include "fleetlog.budget" $this }}
{{- end }}
{{- end }}
