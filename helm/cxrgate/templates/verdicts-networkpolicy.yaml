{{- if and (.Values.metrics).enabled .Values.evaluations .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "cxrgate.metadata" (list . "verdicts") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "cxrgate.selectorLabels" (list . "verdicts") | nindent 6 }}
  policyTypes: [Ingress, Egress]
  {{- with .Values.networkPolicy.scrapers }}
  ingress:
    - ports: [{port: 9464, protocol: TCP}]
      from: {{ toJson . }}
  {{- end }}
  {{- if .Values.results.url }}
  egress:
    {{- include "cxrgate.dnsEgress" . | nindent 4 }}
    {{- range .Values.networkPolicy.evaluatorEgress }}
    - {{ toJson . }}
    {{- end }}
  {{- end }}
{{- end }}
