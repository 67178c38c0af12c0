{{- range $name, $evaluation := .Values.evaluations }}
{{- if not $evaluation.schedule }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "cxrgate.evaluationName" (list $ $name) }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "cxrgate.evaluationLabels" (list $ $name) | nindent 4 }}
spec:
  {{- include "cxrgate.jobSpec" (list $ $name) | nindent 2 }}
{{- end }}
{{- end }}
