{{- if .Values.networkPolicy.enabled }}
# The pods that hold patient data reach the gateway, DNS and the stores that are named, and nothing reaches them.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "cxrgate.metadata" (list . "evaluator") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "cxrgate.selectorLabels" (list . "evaluator") | nindent 6 }}
  policyTypes: [Ingress, Egress]
  egress:
    {{- include "cxrgate.dnsEgress" . | nindent 4 }}
    - ports: [{port: 50051, protocol: TCP}]
      to:
        {{- include "cxrgate.peer" (list . "gateway") | nindent 8 }}
    {{- with .Values.networkPolicy.evaluatorEgress }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
