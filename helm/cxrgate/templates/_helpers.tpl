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

{{/* These two take (list ROOT COMPONENT). The second may be given more labels after that. */}}
{{- define "cxrgate.selectorLabels" -}}
app.kubernetes.io/name: cxrgate
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{- define "cxrgate.labels" -}}
{{- $root := first . -}}
{{- $chart := printf "%s-%s" $root.Chart.Name $root.Chart.Version | replace "+" "_" -}}
{{- $own := dict "app.kubernetes.io/version" $root.Chart.AppVersion "app.kubernetes.io/managed-by" $root.Release.Service "helm.sh/chart" $chart -}}
{{- include "cxrgate.podLabels" (list $root (index . 1) (merge $own (slice . 2 | first | default dict))) -}}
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
{{- merge (include "cxrgate.selectorLabels" (slice . 0 2) | fromYaml) (last .) ((first .).Values.commonLabels | default dict) | toYaml -}}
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
  {{- /* Helm drops the nulls of a parent chart's values.yaml, which leaves an empty map where all three were null. */}}
  {{- $given := $root.Values.podSecurityContext }}
  {{- $isCleared := and (hasKey $root.Values "podSecurityContext") (or (kindIs "invalid" $given) (and (not $given) (not $root.Chart.IsRoot))) }}
  {{- $ids := ternary dict (dict "runAsUser" 10001 "runAsGroup" 10001 "fsGroup" 10001) $isCleared }}
  {{- range $key, $value := $given }}
  {{- $_ := set $ids $key $value }}
  {{- end }}
  {{- range $key, $value := $ids }}
  {{- if not (has (kindOf $value) (list "invalid" "bool")) }}
  {{ $key }}: {{ toJson $value }}
  {{- end }}
  {{- end }}
{{- with $root.Values.imagePullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- range $key, $value := pick (last .) "nodeSelector" "tolerations" "affinity" "serviceAccountName" "runtimeClassName" "priorityClassName" }}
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

{{- define "cxrgate.resultsArgs" -}}
- {{ printf "--results=%s" (.Values.results.url | default "/results") | quote }}
- {{ printf "--release=%s" (include "cxrgate.fullname" .) | quote }}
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
  {{- /* `helm upgrade --reuse-values` brings no new defaults. */}}
  {{- $system := dict "key" "kubernetes.io/metadata.name" "operator" "In" "values" (list "kube-system" "openshift-dns") }}
  to: {{ .Values.networkPolicy.dns | default (list (dict "namespaceSelector" (dict "matchExpressions" (list $system)))) | toJson }}
{{- end -}}

{{/* A peer of a NetworkPolicy. Takes (list ROOT COMPONENT). */}}
{{- define "cxrgate.peer" -}}
- podSelector:
    matchLabels:
      {{- include "cxrgate.selectorLabels" . | nindent 6 }}
{{- end -}}
