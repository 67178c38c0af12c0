{{- range $name, $evaluation := .Values.evaluations }}
{{- if $evaluation.schedule }}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ include "cxrgate.evaluationName" (list $ $name) }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "cxrgate.evaluationLabels" (list $ $name) | nindent 4 }}
spec:
  schedule: {{ quote $evaluation.schedule }}
  {{- with $evaluation.timeZone }}
  timeZone: {{ quote . }}
  {{- end }}
  suspend: {{ $evaluation.suspend | default false }}
  concurrencyPolicy: Forbid
  successfulJobsHistoryLimit: 7
  failedJobsHistoryLimit: 7
  jobTemplate:
    metadata:
      labels:
        {{- include "cxrgate.evaluationLabels" (list $ $name) | nindent 8 }}
    spec:
      {{- include "cxrgate.jobSpec" (list $ $name) | nindent 6 }}
{{- end }}
{{- end }}
