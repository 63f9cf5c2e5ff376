{{- if .Values.example.enabled }}
{{- $class := .Files.Get "files/incidents.yaml" | replace "sa:kagent/" (print "sa:" .Release.Namespace "/") | fromYaml }}
{{- $_ := set $class.metadata "namespace" .Release.Namespace }}
{{ toYaml $class }}
{{- end }}
