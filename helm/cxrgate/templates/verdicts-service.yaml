{{- if and (.Values.metrics).enabled .Values.evaluations }}
apiVersion: v1
kind: Service
metadata:
  {{- include "cxrgate.metadata" (list . "verdicts") | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "cxrgate.selectorLabels" (list . "verdicts") | nindent 4 }}
  ports:
    - {name: metrics, port: 9464, targetPort: metrics}
{{- end }}
