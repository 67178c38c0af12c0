{{- define "cxrgate.gatewayAddress" -}}
{{ include "cxrgate.fullname" . }}-gateway.{{ .Release.Namespace }}.svc:50051
{{- end -}}

{{- define "cxrgate.tokenSecret" -}}
{{- .Values.gateway.tokens.existingSecret | default (printf "%s-token" (include "cxrgate.fullname" .)) -}}
{{- end -}}

{{/* The user's models and Triton's. One with no endpoint, provider or plug-in is on this release's Triton. */}}
{{- define "cxrgate.models" -}}
{{- $models := deepCopy .Values.gateway.models -}}
{{- if .Values.triton.enabled -}}
{{- range .Values.triton.models -}}
{{- $_ := set $models . (get $models . | default dict) -}}
{{- end -}}
{{- end -}}
{{- range $name, $model := $models -}}
{{- if not (or $model.endpoint $model.provider (ne ($model.backend | default "triton") "triton")) -}}
{{- if not $.Values.triton.enabled -}}
{{- fail (printf "gateway.models.%s needs an endpoint, such as http://HOST:PORT/v1, or triton.enabled." $name) -}}
{{- end -}}
{{- $_ := set $model "endpoint" (printf "triton://%s-triton.%s.svc:8001" (include "cxrgate.fullname" $) $.Release.Namespace) -}}
{{- end -}}
{{- end -}}
{{- toYaml $models -}}
{{- end -}}

{{/*
A hash for each model of all that can change its answers. A gateway answers a Job only if it has the Job's hashes.
Takes (list ROOT NAMES_OF_MODELS).
*/}}
{{- define "cxrgate.configurations" -}}
{{- $root := first . -}}
{{- $models := include "cxrgate.models" $root | fromYaml -}}
{{- $hashes := list -}}
{{- range $name := last . | uniq | sortAlpha -}}
{{- $model := omit (get $models $name) "requests_per_minute" "max_concurrency" "usd_per_million_tokens" -}}
{{- $facts := list $name $model $root.Values.gateway.envFrom -}}
{{- /* A provider's library may read any variable, so only those that other models claim are left out. */ -}}
{{- range $root.Values.gateway.env -}}
{{- $use := printf "\"env\":%q" .name -}}
{{- if or (contains $use (toJson $model)) (not (contains $use (toJson $models))) -}}
{{- $facts = append $facts . -}}
{{- end -}}
{{- end -}}
{{- if contains (printf "//%s-triton" (include "cxrgate.fullname" $root)) ($model.endpoint | default "") -}}
{{- $facts = append $facts (pick $root.Values.triton "image" "repository" "modelVolume" "extraArgs" "env" "podAnnotations") -}}
{{- end -}}
{{- $hashes = append $hashes (toJson $facts | sha256sum | trunc 12) -}}
{{- end -}}
{{- join " " $hashes -}}
{{- end -}}

{{/* The slowest model's timeout and a margin, so that a drain cuts no call short. */}}
{{- define "cxrgate.drainSeconds" -}}
{{- $longest := 300 -}}
{{- range .Values.gateway.models -}}
{{- $longest = max $longest (.timeout_seconds | default 0 | ceil | int) -}}
{{- end -}}
{{- add $longest 30 -}}
{{- end -}}

{{- define "cxrgate.gatewayConfig" -}}
{{- $gateway := .Values.gateway -}}
listen: 0.0.0.0:50051
health_listen: 0.0.0.0:50052
metrics_listen: 0.0.0.0:9464
replicas: {{ ternary $gateway.autoscaling.maxReplicas $gateway.replicas $gateway.autoscaling.enabled | int }}
drain_seconds: {{ include "cxrgate.drainSeconds" . }}
tokens:
  {{- range $gateway.tokens.keys }}
  - file: /etc/cxrgate/tokens/{{ . }}
  {{- end }}
{{- if $gateway.tls.existingSecret }}
tls:
  cert_file: /etc/cxrgate/tls/tls.crt
  key_file: /etc/cxrgate/tls/tls.key
  {{- if $gateway.tls.clientSecret }}
  client_ca_file: /etc/cxrgate/client-ca/ca.crt
  {{- end }}
{{- else if $gateway.tls.clientSecret }}
{{- fail "gateway.tls.clientSecret needs gateway.tls.existingSecret, the gateway's own certificate." }}
{{- end }}
{{- /* A gateway does not start without a model. */}}
{{- $example := dict "example" (dict "endpoint" "http://127.0.0.1:8000/v1") }}
models:
  {{- include "cxrgate.models" . | fromYaml | default $example | toYaml | nindent 2 }}
{{- end -}}

{{/* The options and the volume, at /etc/cxrgate/client, with which a pod calls the gateway. */}}
{{- define "cxrgate.clientArgs" -}}
- --gateway={{ include "cxrgate.gatewayAddress" . }}
- --gateway-token-file=/etc/cxrgate/client/token
{{- if .Values.gateway.tls.existingSecret }}
- --gateway-ca=/etc/cxrgate/client/ca.crt
{{- end }}
{{- if .Values.gateway.tls.clientSecret }}
- --gateway-cert=/etc/cxrgate/client/tls.crt
- --gateway-key=/etc/cxrgate/client/tls.key
{{- end }}
{{- end -}}

{{- define "cxrgate.clientVolume" -}}
- name: client
  projected:
    sources:
      - secret:
          name: {{ include "cxrgate.tokenSecret" . | quote }}
          items: [{key: {{ first .Values.gateway.tokens.keys | quote }}, path: token}]
      {{- with .Values.gateway.tls.existingSecret }}
      - secret:
          name: {{ quote . }}
          items: [{key: ca.crt, path: ca.crt}]
      {{- end }}
      {{- with .Values.gateway.tls.clientSecret }}
      - secret:
          name: {{ quote . }}
          items: [{key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]
      {{- end }}
{{- end -}}
