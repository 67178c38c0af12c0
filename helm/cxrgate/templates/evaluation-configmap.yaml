{{- if .Values.evaluations }}
# The name of each evaluation's Job or CronJob, which a pipeline cannot always foresee.
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "cxrgate.metadata" (list . "evaluator" "jobs") | nindent 2 }}
data:
  {{- range $name, $_ := .Values.evaluations }}
  {{ quote $name }}: {{ (include "cxrgate.identity" (list $ $name) | fromJson).name }}
  {{- end }}
{{- end }}
