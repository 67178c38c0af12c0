{{- if not .Values.gateway.tokens.existingSecret }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace (include "cxrgate.tokenSecret" .)).data | default dict }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "cxrgate.metadata" (list . "gateway" "token") | nindent 2 }}
type: Opaque
data:
  {{- range .Values.gateway.tokens.keys }}
  {{ quote . }}: {{ get $kept . | default (randAlphaNum 40 | b64enc) | quote }}
  {{- end }}
{{- end }}
