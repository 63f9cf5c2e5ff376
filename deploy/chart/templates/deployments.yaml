{{- range $name, $service := include "fleetlog.services" . | fromYaml }}
{{- $this := list $ $name }}
{{- $values := $service.values }}
{{- $credentials := include "fleetlog.credentials" $this | fromYaml }}
{{- $kubeconfigs := and $service.fleet $.Values.kubeconfigsSecret }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "fleetlog.metadata" $this | nindent 2 }}
spec:
  replicas: {{ $values.replicas }}
  strategy: { rollingUpdate: { maxUnavailable: 0, maxSurge: 1 } }
  selector:
    matchLabels:
      {{- include "fleetlog.selector" $this | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "fleetlog.selector" $this | nindent 8 }}
      annotations:
        checksum/config: {{ toJson $.Values.config | sha256sum | quote }}
        prometheus.io/scrape: "true"
        prometheus.io/port: {{ quote $service.metrics.port }}
        {{- with $values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "fleetlog.name" $ }}-{{ $name }}
      automountServiceAccountToken: {{ not (empty $service.roles) }}
      terminationGracePeriodSeconds: 30
      {{- with $values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- include "fleetlog.confinedPod" 1000 | nindent 6 }}
      {{- include "fleetlog.placement" (append $this $values) | nindent 6 }}
      containers:
        - name: {{ $name }}
          {{- include "fleetlog.image" $ | nindent 10 }}
          args: [serve, {{ $name }}]
          env:
            {{- include "fleetlog.environment" (list $ $name $service) | nindent 12 }}
            {{- range $file, $credential := $credentials }}
            {{- with $credential.variable }}
            - { name: {{ . }}, value: /run/fleetlog/{{ $file }} }
            {{- end }}
            {{- end }}
            {{- range $values.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - { name: http, containerPort: 7420 }
            - { name: {{ $service.metrics.name }}, containerPort: {{ $service.metrics.port }} }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          # Not ready only after longer than an election in NATS takes.
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 4
          # Requests go on arriving until every node has heard that the pod is ending.
          lifecycle: { preStop: { exec: { command: [sleep, "3"] } } }
          resources: {{ toJson $values.resources }}
          {{- include "fleetlog.confinedContainer" $ | nindent 10 }}
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
            - { name: config, mountPath: /etc/fleetlog, readOnly: true }
            - { name: credentials, mountPath: /run/fleetlog, readOnly: true }
            {{- if $kubeconfigs }}
            - { name: kubeconfigs, mountPath: /run/kubeconfigs, readOnly: true }
            {{- end }}
            {{- range $values.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - { name: tmp, emptyDir: {} }
        - { name: config, configMap: { name: {{ include "fleetlog.name" $ }}-config } }
        - name: credentials
          projected:
            defaultMode: 0440
            sources:
              {{- range $file, $credential := $credentials }}
              - secret:
                  name: {{ quote $credential.secret }}
                  items: [{ key: {{ quote $credential.key }}, path: {{ $file }} }]
              {{- end }}
              {{- if include "fleetlog.callsMinter" $this }}
              - serviceAccountToken:
                  audience: {{ $.Values.config.audience | default "fleetlog" | quote }}
                  path: minterToken
              {{- end }}
        {{- if $kubeconfigs }}
        - name: kubeconfigs
          secret: { secretName: {{ quote $kubeconfigs }}, defaultMode: 0440 }
        {{- end }}
        {{- range $values.volumes }}
        - {{ toJson . }}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "fleetlog.metadata" $this | nindent 2 }}
spec:
  selector:
    {{- include "fleetlog.selector" $this | nindent 4 }}
  ports: [{ name: http, port: 7420, targetPort: http }]
{{- if gt (int $values.replicas) 1 }}
---
{{ include "fleetlog.budget" $this }}
{{- end }}
{{- end }}
