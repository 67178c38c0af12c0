{{/* Each of these takes (list ROOT NAME_OF_THE_EVALUATION). */}}

{{/* A Job cannot be changed, so each revision has its own. The limits leave room for a shard's index or a timestamp. */}}
{{- define "cxrgate.evaluationName" -}}
{{- $root := first . -}}
{{- $name := printf "%s-%s" (include "cxrgate.fullname" $root) (last .) -}}
{{- if (get $root.Values.evaluations (last .)).schedule -}}
{{- include "cxrgate.fit" (list $name 48) -}}
{{- else -}}
{{- include "cxrgate.fit" (list $name 52) }}-{{ $root.Release.Revision -}}
{{- end -}}
{{- end -}}

{{- define "cxrgate.evaluationLabels" -}}
{{ include "cxrgate.labels" (list (first .) "evaluator") }}
cxrgate/evaluation: {{ last . | quote }}
{{- end -}}

{{- define "cxrgate.jobSpec" -}}
{{- $root := first . -}}
{{- $name := last . -}}
{{- $values := $root.Values -}}
{{- $evaluation := get $values.evaluations $name -}}
{{- $shards := $evaluation.shards | default 1 | int -}}
{{- $models := include "cxrgate.models" $root | fromYaml -}}
{{- if not (hasKey $models $evaluation.model) -}}
{{- fail (printf "evaluations.%s.model is %q, which is not in gateway.models or triton.models." $name $evaluation.model) -}}
{{- end -}}
{{- if not (or $values.data.existingClaim (contains "://" (toJson $evaluation.args))) -}}
{{- fail (printf "evaluations.%s needs data.existingClaim, the volume with the benchmark's files, or their s3:// URLs in args." $name) -}}
{{- end -}}
{{- if and (gt $shards 1) (not $values.results.existingClaim) (ne $values.results.accessMode "ReadWriteMany") -}}
{{- fail (printf "evaluations.%s has %d shards, which share a volume; set results.accessMode to ReadWriteMany." $name $shards) -}}
{{- end -}}
{{- /* A pod that names one claim in two volumes does not start. */ -}}
{{- $oneClaim := eq $values.data.existingClaim (include "cxrgate.resultsClaim" $root) -}}
{{- $annotations := deepCopy $values.evaluator.podAnnotations -}}
{{- with $evaluation.policy -}}
{{- /* Unlike a ConfigMap, this cannot be changed by an upgrade under a Job that is running. */ -}}
{{- $_ := set $annotations "cxrgate/policy" (ternary . (toYaml .) (kindIs "string" .)) -}}
{{- end -}}
{{- with $evaluation.study -}}
{{- $_ := set $annotations "cxrgate/study" (ternary . (toYaml .) (kindIs "string" .)) -}}
{{- end -}}
completionMode: Indexed
completions: {{ $shards }}
parallelism: {{ $shards }}
backoffLimit: {{ mul $values.evaluator.retries $shards }}
activeDeadlineSeconds: {{ int64 $values.evaluator.deadlineSeconds }}
podFailurePolicy:
  rules:
    # Failed, bad input, inconclusive.
    - action: FailJob
      onExitCodes: {containerName: evaluator, operator: In, values: [1, 2, 3]}
    # An evicted pod exits 143, and its replacement resumes without using up a retry.
    - action: Ignore
      onPodConditions: [{type: DisruptionTarget, status: "True"}]
template:
  metadata:
    labels:
      {{- include "cxrgate.podLabels" (list $root "evaluator" (merge (dict "cxrgate/evaluation" $name) $values.evaluator.podLabels)) | nindent 6 }}
    {{- with $annotations }}
    annotations:
      {{- toYaml . | nindent 6 }}
    {{- end }}
  spec:
    {{- include "cxrgate.podSpec" (list $root $values.evaluator) | nindent 4 }}
    restartPolicy: Never
    terminationGracePeriodSeconds: 60
    containers:
      - name: evaluator
        {{- include "cxrgate.container" (list $root $values.image) | nindent 8 }}
        command: [cxrgate, job]
        args:
          - --results=/results
          - --name=$(JOB_NAME)
          - --uid=$(JOB_UID)
          - --evaluation={{ $name }}
          - --shard=$(JOB_COMPLETION_INDEX)/{{ $shards }}
          {{- if $evaluation.policy }}
          - --policy=/etc/cxrgate/policy/{{ $name }}.yaml
          {{- end }}
          {{- if $evaluation.study }}
          - --study=/etc/cxrgate/study/study.yaml
          {{- end }}
          {{- with $evaluation.baseline }}
          - {{ printf "--baseline=%s" . | quote }}
          {{- end }}
          - {{ printf "--model=%s" $evaluation.model | quote }}
          {{- include "cxrgate.clientArgs" $root | nindent 10 }}
          - --gateway-wait={{ int64 $values.evaluator.waitSeconds }}
          - "--"
          {{- range $evaluation.args }}
          - {{ ternary . (toJson .) (kindIs "string" .) | toJson }}
          {{- end }}
        env:
          - name: JOB_NAME
            valueFrom:
              fieldRef: {fieldPath: "metadata.labels['batch.kubernetes.io/job-name']"}
          - name: JOB_UID
            valueFrom:
              fieldRef: {fieldPath: "metadata.labels['batch.kubernetes.io/controller-uid']"}
          - name: JOB_COMPLETION_INDEX
            valueFrom:
              fieldRef: {fieldPath: "metadata.annotations['batch.kubernetes.io/job-completion-index']"}
          {{- range $values.evaluator.env }}
          - {{ toJson . }}
          {{- end }}
        {{- with $values.evaluator.envFrom }}
        envFrom: {{ toJson . }}
        {{- end }}
        workingDir: /data
        resources: {{ toJson $values.evaluator.resources }}
        volumeMounts:
          - {name: {{ ternary "results" "data" $oneClaim }}, mountPath: /data, readOnly: true}
          {{- include "cxrgate.resultsMount" $root | nindent 10 }}
          - {name: tmp, mountPath: /tmp}
          - {name: client, mountPath: /etc/cxrgate/client, readOnly: true}
          {{- if $evaluation.policy }}
          - {name: policy, mountPath: /etc/cxrgate/policy, readOnly: true}
          {{- end }}
          {{- if $evaluation.study }}
          - {name: study, mountPath: /etc/cxrgate/study, readOnly: true}
          {{- end }}
          {{- include "cxrgate.secretMounts" $values.evaluator.secretFiles | indent 10 }}
    volumes:
      {{- include "cxrgate.secretVolumes" $values.evaluator.secretFiles | indent 6 }}
      {{- if not $values.data.existingClaim }}
      - name: data
        emptyDir: {}
      {{- else if not $oneClaim }}
      - name: data
        persistentVolumeClaim: {claimName: {{ quote $values.data.existingClaim }}, readOnly: true}
      {{- end }}
      - name: results
        persistentVolumeClaim: {claimName: {{ include "cxrgate.resultsClaim" $root | quote }}}
      - name: tmp
        emptyDir: {}
      {{- include "cxrgate.clientVolume" $root | nindent 6 }}
      {{- if $evaluation.policy }}
      - name: policy
        downwardAPI:
          items:
            - path: {{ $name }}.yaml
              fieldRef: {fieldPath: "metadata.annotations['cxrgate/policy']"}
      {{- end }}
      {{- if $evaluation.study }}
      - name: study
        downwardAPI:
          items:
            - path: study.yaml
              fieldRef: {fieldPath: "metadata.annotations['cxrgate/study']"}
      {{- end }}
{{- end -}}
