{{- if .Values.triton.enabled }}
apiVersion: v1
kind: Service
metadata:
  {{- include "cxrgate.metadata" (list . "triton") | nindent 2 }}
spec:
  selector:
    {{- include "cxrgate.selectorLabels" (list . "triton") | nindent 4 }}
  ports:
    - {name: grpc, port: 8001, targetPort: grpc}
    - {name: metrics, port: 8002, targetPort: metrics}
{{- end }}
