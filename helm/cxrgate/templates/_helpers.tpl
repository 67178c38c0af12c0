{{/* Cuts a name to a length. A hash keeps two long names apart. Takes (list NAME LENGTH). */}}
{{- define "cxrgate.fit" -}}
{{- $name := first . -}}
{{- $length := int (last .) -}}
{{- if le (len $name) $length -}}
{{- $name -}}
{{- else -}}
{{- printf "%s-%s" (trunc (int (sub $length 7)) $name | trimSuffix "-") (sha256sum $name | trunc 6) -}}
{{- end -}}
{{- end -}}

{{- define "cxrgate.fullname" -}}
{{- $name := ternary .Release.Name (printf "%s-cxrgate" .Release.Name) (contains "cxrgate" .Release.Name) -}}
{{- /* A Service's name must start with a letter, and a release's need not. */ -}}
{{- $name = ternary (printf "cxrgate-%s" .Release.Name) $name (regexMatch "^[0-9]" $name) -}}
{{- include "cxrgate.fit" (list (.Values.fullnameOverride | default $name | replace "." "-") 48) -}}
{{- end -}}

{{/* These two take (list ROOT COMPONENT). */}}
{{- define "cxrgate.selectorLabels" -}}
app.kubernetes.io/name: cxrgate
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{- define "cxrgate.labels" -}}
{{- $root := first . -}}
{{ include "cxrgate.selectorLabels" . }}
app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ $root.Release.Service }}
helm.sh/chart: {{ printf "%s-%s" $root.Chart.Name $root.Chart.Version | replace "+" "_" }}
{{- end -}}

{{/* Takes (list ROOT COMPONENT), or (list ROOT COMPONENT SUFFIX) where the name does not end in the component. */}}
{{- define "cxrgate.metadata" -}}
name: {{ include "cxrgate.fullname" (first .) }}-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "cxrgate.labels" (slice . 0 2) | nindent 2 }}
{{- end -}}

{{/* The user's labels, and ours over them. Takes (list ROOT COMPONENT LABELS). */}}
{{- define "cxrgate.podLabels" -}}
{{- merge (include "cxrgate.selectorLabels" (slice . 0 2) | fromYaml) (last .) | toYaml -}}
{{- end -}}

{{/* What all pods share. Takes (list ROOT VALUES_OF_THE_COMPONENT). */}}
{{- define "cxrgate.podSpec" -}}
{{- $root := first . -}}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
  fsGroupChangePolicy: OnRootMismatch
  {{- range $key, $value := $root.Values.podSecurityContext }}
  {{- if not (kindIs "invalid" $value) }}
  {{ $key }}: {{ toJson $value }}
  {{- end }}
  {{- end }}
{{- with $root.Values.imagePullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- range $key, $value := pick (last .) "nodeSelector" "tolerations" "affinity" "serviceAccountName" "runtimeClassName" }}
{{- with $value }}
{{ $key }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end -}}

{{/* What all containers share. Takes (list ROOT IMAGE). */}}
{{- define "cxrgate.container" -}}
{{- $image := last . -}}
image: "{{ $image.repository }}:{{ $image.tag | default (first .).Chart.AppVersion }}{{ with $image.digest }}@{{ . }}{{ end }}"
imagePullPolicy: {{ $image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end -}}

{{- define "cxrgate.resultsClaim" -}}
{{- .Values.results.existingClaim | default (printf "%s-results" (include "cxrgate.fullname" .)) -}}
{{- end -}}

{{- define "cxrgate.resultsMount" -}}
- name: results
  mountPath: /results
  {{- with .Values.results.subPath }}
  subPath: {{ quote . }}
  {{- end }}
{{- end -}}

{{/* These two take the names of Secrets. */}}
{{- define "cxrgate.secretMounts" -}}
{{- range $index, $secret := . }}
- {name: secret-{{ $index }}, mountPath: /etc/cxrgate/secrets/{{ $secret }}, readOnly: true}
{{- end }}
{{- end -}}

{{- define "cxrgate.secretVolumes" -}}
{{- range $index, $secret := . }}
- name: secret-{{ $index }}
  secret: {secretName: {{ quote $secret }}}
{{- end }}
{{- end -}}

{{- define "cxrgate.dnsEgress" -}}
- ports:
    - {port: 53, protocol: UDP}
    - {port: 53, protocol: TCP}
    # OpenShift's DNS pods listen here.
    - {port: 5353, protocol: UDP}
    - {port: 5353, protocol: TCP}
{{- end -}}

{{/* A peer of a NetworkPolicy. Takes (list ROOT COMPONENT). */}}
{{- define "cxrgate.peer" -}}
- podSelector:
    matchLabels:
      {{- include "cxrgate.selectorLabels" . | nindent 6 }}
{{- end -}}
