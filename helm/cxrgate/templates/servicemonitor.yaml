{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "cxrgate.fullname" . }}-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "cxrgate.labels" (list . "metrics" .Values.serviceMonitor.labels) | nindent 4 }}
spec:
  # The Services of the gateway, Triton and the verdicts.
  selector:
    matchLabels:
      app.kubernetes.io/name: cxrgate
      app.kubernetes.io/instance: {{ .Release.Name | quote }}
  endpoints:
    - {port: metrics, path: /metrics, interval: {{ .Values.serviceMonitor.interval }}}
{{- end }}
