{{/* What the pods that reach the results share. Each takes (list ROOT VALUES_OF_THE_EVALUATOR). */}}

{{/* The metrics server holds a ReadWriteOnce volume on its node, so the other pods must go there. */}}
{{- define "cxrgate.resultsPodSpec" -}}
{{- $values := (first .).Values -}}
{{- $evaluator := deepCopy (last .) -}}
{{- if and ($values.metrics).enabled (not $values.results.url) (eq $values.results.accessMode "ReadWriteOnce") -}}
{{- $labels := include "cxrgate.selectorLabels" (list (first .) "verdicts") | fromYaml -}}
{{- $term := dict "topologyKey" "kubernetes.io/hostname" "labelSelector" (dict "matchLabels" $labels) -}}
{{- $key := "requiredDuringSchedulingIgnoredDuringExecution" -}}
{{- $terms := append (dig "affinity" "podAffinity" $key list $evaluator) $term -}}
{{- $evaluator = mergeOverwrite $evaluator (dict "affinity" (dict "podAffinity" (dict $key $terms))) -}}
{{- end -}}
{{- include "cxrgate.podSpec" (list (first .) $evaluator) -}}
{{- end -}}

{{- define "cxrgate.resultsMounts" -}}
{{- $results := (first .).Values.results -}}
- {name: tmp, mountPath: /tmp}
{{- if not $results.url }}
- name: results
  mountPath: /results
  {{- with $results.subPath }}
  subPath: {{ quote . }}
  {{- end }}
{{- end }}
{{- include "cxrgate.secretMounts" (last .).secretFiles }}
{{- range (last .).extraVolumeMounts }}
- {{ toJson . }}
{{- end }}
{{- end -}}

{{- define "cxrgate.resultsVolumes" -}}
- name: tmp
  emptyDir: {}
{{- if not (first .).Values.results.url }}
- name: results
  persistentVolumeClaim: {claimName: {{ include "cxrgate.resultsClaim" (first .) | quote }}}
{{- end }}
{{- include "cxrgate.secretVolumes" (last .).secretFiles }}
{{- range (last .).extraVolumes }}
- {{ toJson . }}
{{- end }}
{{- end -}}

{{/* The evaluator's values for a pod that only tends the results: it gets credentials only if they are in S3. Takes ROOT. */}}
{{- define "cxrgate.resultsKeeper" -}}
{{- $credentials := ternary list (list "env" "envFrom" "secretFiles" "extraVolumes" "extraVolumeMounts") (not (empty .Values.results.url)) -}}
{{- $keeper := deepCopy .Values.evaluator -}}
{{- range $credentials -}}
{{- $_ := set $keeper . list -}}
{{- end -}}
{{- toJson $keeper -}}
{{- end -}}
