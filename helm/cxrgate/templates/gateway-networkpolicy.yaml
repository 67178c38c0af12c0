{{- $policy := .Values.networkPolicy }}
{{- if $policy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "cxrgate.metadata" (list . "gateway") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "cxrgate.selectorLabels" (list . "gateway") | nindent 6 }}
  policyTypes: [Ingress{{ if $policy.gatewayEgress }}, Egress{{ end }}]
  ingress:
    - ports: [{port: 50051, protocol: TCP}]
      from:
        {{- include "cxrgate.peer" (list . "evaluator") | nindent 8 }}
        {{- with $policy.clients }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    {{- if and .Values.serviceMonitor.enabled $policy.scrapers }}
    - ports: [{port: 9464, protocol: TCP}]
      from: {{ toJson $policy.scrapers }}
    {{- end }}
  {{- if $policy.gatewayEgress }}
  egress:
    {{- include "cxrgate.dnsEgress" . | nindent 4 }}
    {{- if .Values.triton.enabled }}
    - ports: [{port: 8001, protocol: TCP}]
      to:
        {{- include "cxrgate.peer" (list . "triton") | nindent 8 }}
    {{- end }}
    {{- toYaml $policy.gatewayEgress | nindent 4 }}
  {{- end }}
{{- end }}
