apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "cxrgate.metadata" (list . "gateway") | nindent 2 }}
data:
  gateway.yaml: |
    {{- include "cxrgate.gatewayConfig" . | nindent 4 }}
