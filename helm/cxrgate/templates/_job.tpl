{{/* Takes (list ROOT NAME_OF_THE_EVALUATION IDENTITY). */}}
{{- define "cxrgate.jobSpec" -}}
{{- $root := first . -}}
{{- $name := index . 1 -}}
{{- $identity := last . -}}
{{- $values := $root.Values -}}
{{- include "cxrgate.checkEvaluation" (list $root $name) -}}
{{- $evaluation := get $values.evaluations $name -}}
{{- $evaluator := include "cxrgate.evaluator" (list $root $name) | fromJson -}}
{{- $shards := $evaluation.shards | default 1 | int -}}
{{- /* A judge is a model too, and is named in the arguments. */ -}}
{{- $called := list -}}
{{- range $model, $_ := include "cxrgate.models" $root | fromYaml -}}
{{- if or (eq $model ($evaluation.model | default "")) (regexMatch (printf "[\"=,]%s[\",]" (regexQuoteMeta $model)) (toJson (rest $evaluation.args))) -}}
{{- $called = append $called $model -}}
{{- end -}}
{{- end -}}
{{- /* A pod that names one claim in two volumes does not start. */ -}}
{{- $oneClaim := and (not $values.results.url) (eq $values.data.existingClaim (include "cxrgate.resultsClaim" $root)) -}}
{{- $annotations := deepCopy $evaluator.podAnnotations -}}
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
backoffLimit: {{ mul $evaluator.retries $shards }}
activeDeadlineSeconds: {{ int64 $evaluator.deadlineSeconds }}
podFailurePolicy:
  rules:
    # Failed or an alarm, bad input, inconclusive.
    - action: FailJob
      onExitCodes: {containerName: evaluator, operator: In, values: [1, 2, 3]}
    # An evicted pod exits 143, and its replacement resumes without using up a retry.
    - action: Ignore
      onPodConditions: [{type: DisruptionTarget, status: "True"}]
template:
  metadata:
    labels:
      {{- include "cxrgate.podLabels" (list $root "evaluator" (merge (dict "cxrgate/evaluation" $name) $evaluator.podLabels)) | nindent 6 }}
    {{- with $annotations }}
    annotations:
      {{- toYaml . | nindent 6 }}
    {{- end }}
  spec:
    {{- include "cxrgate.resultsPodSpec" (list $root $evaluator) | nindent 4 }}
    restartPolicy: Never
    terminationGracePeriodSeconds: 60
    {{- with $evaluator.initContainers }}
    initContainers:
      {{- $restricted := pick (include "cxrgate.container" (list $root $values.image) | fromYaml) "securityContext" }}
      {{- range . }}
      - {{ mergeOverwrite (deepCopy $restricted) . | toJson }}
      {{- end }}
    {{- end }}
    containers:
      - name: evaluator
        {{- include "cxrgate.container" (list $root $values.image) | nindent 8 }}
        command: [cxrgate, job]
        args:
          {{- include "cxrgate.resultsArgs" $root | nindent 10 }}
          - --name=$(JOB_NAME)
          - --uid=$(JOB_UID)
          - --evaluation={{ $name }}
          {{- range $key, $value := omit $identity "name" }}
          - --{{ $key }}={{ $value }}
          {{- end }}
          {{- with $evaluation.version }}
          - {{ printf "--declared-version=%v" . | quote }}
          {{- end }}
          - --shard=$(JOB_COMPLETION_INDEX)/{{ $shards }}
          - --last-shard-concludes
          {{- if $evaluation.policy }}
          - --policy=/etc/cxrgate/policy/{{ $name }}.yaml
          {{- end }}
          {{- if $evaluation.study }}
          - --study=/etc/cxrgate/study/study.yaml
          {{- end }}
          {{- range $key, $value := merge (pick $evaluation "baseline" "model") ($evaluation.monitor | default dict) }}
          - {{ printf "--%s=%s" $key $value | quote }}
          {{- end }}
          {{- if $evaluation.import }}
          - --import
          {{- else }}
          {{- include "cxrgate.clientArgs" $root | nindent 10 }}
          - --gateway-wait={{ int64 $evaluator.waitSeconds }}
          {{- end }}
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
          {{- if not $evaluation.import }}
          - name: CXRGATE_MODEL_CONFIGURATIONS
            value: {{ include "cxrgate.configurations" (list $root $called) | quote }}
          {{- end }}
          {{- with ($values.webhook).existingSecret }}
          - name: CXRGATE_WEBHOOK_URL
            valueFrom:
              secretKeyRef: {name: {{ quote . }}, key: {{ quote $values.webhook.key }}}
          {{- end }}
          {{- range $evaluator.env }}
          - {{ toJson . }}
          {{- end }}
        {{- with $evaluator.envFrom }}
        envFrom: {{ toJson . }}
        {{- end }}
        workingDir: /data
        resources: {{ toJson $evaluator.resources }}
        volumeMounts:
          - {name: {{ ternary "results" "data" $oneClaim }}, mountPath: /data, readOnly: true}
          {{- include "cxrgate.resultsMounts" (list $root $evaluator) | nindent 10 }}
          {{- if not $evaluation.import }}
          - {name: client, mountPath: /etc/cxrgate/client, readOnly: true}
          {{- end }}
          {{- if $evaluation.policy }}
          - {name: policy, mountPath: /etc/cxrgate/policy, readOnly: true}
          {{- end }}
          {{- if $evaluation.study }}
          - {name: study, mountPath: /etc/cxrgate/study, readOnly: true}
          {{- end }}
    volumes:
      {{- if not $values.data.existingClaim }}
      - name: data
        emptyDir: {}
      {{- else if not $oneClaim }}
      - name: data
        persistentVolumeClaim: {claimName: {{ quote $values.data.existingClaim }}, readOnly: true}
      {{- end }}
      {{- include "cxrgate.resultsVolumes" (list $root $evaluator) | nindent 6 }}
      {{- if not $evaluation.import }}
      {{- include "cxrgate.clientVolume" $root | nindent 6 }}
      {{- end }}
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
