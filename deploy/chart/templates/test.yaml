{{- $key := (include "fleetlog.credentials" (list . "test") | fromYaml).adminKey }}
apiVersion: v1
kind: Pod
metadata:
  {{- include "fleetlog.metadata" (list . "test") | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  {{- include "fleetlog.confinedPod" 1000 | nindent 2 }}
  {{- include "fleetlog.placement" (list . "test" .Values.defaults) | nindent 2 }}
  containers:
    - name: doctor
      {{- include "fleetlog.image" . | nindent 6 }}
      args: [doctor]
      env:
        - name: FLEETLOG_URL
          value: http://{{ include "fleetlog.name" . }}.{{ .Release.Namespace }}.svc:7420
        - name: FLEETLOG_TOKEN
          valueFrom: { secretKeyRef: { name: {{ quote $key.secret }}, key: {{ quote $key.key }} } }
      resources: {{ toJson .Values.defaults.resources }}
      {{- include "fleetlog.confinedContainer" . | nindent 6 }}
