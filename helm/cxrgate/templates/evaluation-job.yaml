{{- range $name, $evaluation := .Values.evaluations }}
{{- if not $evaluation.schedule }}
{{- $identity := include "cxrgate.identity" (list $ $name) | fromJson }}
{{- $annotations := (include "cxrgate.evaluator" (list $ $name) | fromJson).jobAnnotations | default dict }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $identity.name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "cxrgate.evaluationLabels" (list $ $name) | nindent 4 }}
  annotations:
    {{- merge (dict "cxrgate/identity" (toJson $identity)) $annotations | toYaml | nindent 4 }}
spec:
  {{- include "cxrgate.jobSpec" (list $ $name $identity) | nindent 2 }}
{{- end }}
{{- end }}
