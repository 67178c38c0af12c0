{{- if and .Values.triton.enabled .Values.networkPolicy.enabled }}
# Triton asks for no token, so only the gateway may call it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "cxrgate.metadata" (list . "triton") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "cxrgate.selectorLabels" (list . "triton") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8001, protocol: TCP}]
      from:
        {{- include "cxrgate.peer" (list . "gateway") | nindent 8 }}
    {{- if and .Values.serviceMonitor.enabled .Values.networkPolicy.scrapers }}
    - ports: [{port: 8002, protocol: TCP}]
      from: {{ toJson .Values.networkPolicy.scrapers }}
    {{- end }}
{{- end }}
