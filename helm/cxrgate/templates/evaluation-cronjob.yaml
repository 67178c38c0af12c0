{{- range $name, $evaluation := .Values.evaluations }}
{{- if $evaluation.schedule }}
{{- $identity := include "cxrgate.identity" (list $ $name) | fromJson }}
{{- $annotations := (include "cxrgate.evaluator" (list $ $name) | fromJson).jobAnnotations | default dict }}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ $identity.name }}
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
      {{- with $annotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      {{- include "cxrgate.jobSpec" (list $ $name $identity) | nindent 6 }}
{{- end }}
{{- end }}
