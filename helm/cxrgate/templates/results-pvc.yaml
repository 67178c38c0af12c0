{{- if and .Values.evaluations (not .Values.results.existingClaim) (not .Values.results.url) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "cxrgate.metadata" (list . "results") | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [{{ .Values.results.accessMode }}]
  {{- with .Values.results.storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ .Values.results.size }}}
{{- end }}
