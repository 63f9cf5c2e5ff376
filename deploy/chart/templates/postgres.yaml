{{- if .Values.postgres.bundled }}
{{- $this := list . "postgres" }}
apiVersion: v1
kind: Service
metadata:
  {{- include "fleetlog.metadata" $this | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "fleetlog.selector" $this | nindent 4 }}
  ports: [{ name: postgres, port: 5432, targetPort: postgres }]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "fleetlog.metadata" $this | nindent 2 }}
spec:
  serviceName: {{ include "fleetlog.name" . }}-postgres
  # All that it holds can be made again from the log.
  replicas: 1
  selector:
    matchLabels:
      {{- include "fleetlog.selector" $this | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "fleetlog.selector" $this | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      {{- include "fleetlog.confinedPod" 999 | nindent 6 }}
      {{- include "fleetlog.placement" (append $this .Values.postgres) | nindent 6 }}
      containers:
        - name: postgres
          image: {{ quote .Values.postgres.image }}
          command:
            - sh
            - -c
            - |
              {{- .Files.Get "files/postgres.sh" | nindent 14 }}
            - postgres
          args:
            - {{ print "--listen_addresses=" .Values.listenAddress | quote }}
            - --shared_buffers=256MB
            - --max_connections=200
            - --max_wal_size=2GB
            - --jit=off
          env:
            {{- include "fleetlog.podIP" . | nindent 12 }}
            {{- include "fleetlog.password" (list . "PASSWORD" "postgres-password") | nindent 12 }}
          ports: [{ name: postgres, containerPort: 5432 }]
          readinessProbe:
            tcpSocket: { port: postgres }
          resources: {{ toJson .Values.postgres.resources }}
          {{- include "fleetlog.confinedContainer" . | nindent 10 }}
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: tmp, mountPath: /tmp }
            - { name: shared-memory, mountPath: /dev/shm }
            - { name: tls, mountPath: /tls, readOnly: true }
      volumes:
        - { name: tmp, emptyDir: {} }
        - { name: shared-memory, emptyDir: { medium: Memory } }
        - name: tls
          secret: { secretName: {{ include "fleetlog.tlsSecret" $this | quote }}, defaultMode: 0440 }
  {{- include "fleetlog.claim" .Values.postgres | nindent 2 }}
{{- end }}
