{{/* Each of these takes (list ROOT NAME_OF_THE_EVALUATION). */}}

{{- define "cxrgate.evaluationLabels" -}}
{{ include "cxrgate.labels" (list (first .) "evaluator" (dict "cxrgate/evaluation" (last .))) }}
{{- end -}}

{{/* The values under `evaluator`, with the evaluation's own over them. */}}
{{- define "cxrgate.evaluator" -}}
{{- $values := (first .).Values -}}
{{- mergeOverwrite (deepCopy $values.evaluator) ((get $values.evaluations (last .)).evaluator | default dict | deepCopy) | toJson -}}
{{- end -}}

{{- define "cxrgate.baseline" -}}
{{- $evaluation := get (first .).Values.evaluations (last .) | default dict -}}
{{- $evaluation.baseline | default ($evaluation.monitor).reference | default "" -}}
{{- end -}}

{{/* The baseline, if it is an evaluation of this release that does not in turn wait for this one. */}}
{{- define "cxrgate.sibling" -}}
{{- $root := first . -}}
{{- $sibling := include "cxrgate.baseline" . -}}
{{- $next := $sibling -}}
{{- range $root.Values.evaluations -}}
{{- if eq $next (last $) -}}
{{- $sibling = "" -}}
{{- end -}}
{{- $next = include "cxrgate.baseline" (list $root $next) -}}
{{- end -}}
{{- ternary $sibling "" (hasKey $root.Values.evaluations $sibling) -}}
{{- end -}}

{{/*
Which Job or CronJob stands for an evaluation, as JSON:
  fingerprint  a hash of its pods and of the models that they call
  name         by the revision under Helm; by the fingerprint under `helm template`, which knows no revision
  attempt      random, and so the same only in the Job that a rollback makes again
  after        the Job of a sibling, to be waited for
*/}}
{{- define "cxrgate.identity" -}}
{{- $root := first . -}}
{{- $name := last . -}}
{{- /* Kept for the other templates, which must see the same random text. */ -}}
{{- $known := ternary $root.Values.identities dict (hasKey $root.Values "identities") -}}
{{- $_ := set $root.Values "identities" $known -}}
{{- if not (hasKey $known $name) -}}
{{- $evaluation := get $root.Values.evaluations $name -}}
{{- $stem := printf "%s-%s" (include "cxrgate.fullname" $root) $name -}}
{{- $identity := dict -}}
{{- $facts := list ($evaluation.version | default "") -}}
{{- with include "cxrgate.sibling" . -}}
{{- $_ := set $identity "after" "any" -}}
{{- if not (or $evaluation.schedule (get $root.Values.evaluations .).schedule) -}}
{{- $sibling := include "cxrgate.identity" (list $root .) | fromJson -}}
{{- $_ := set $identity "after" ($sibling.attempt | default $sibling.fingerprint) -}}
{{- $facts = append $facts $sibling.fingerprint -}}
{{- else -}}
{{- $facts = append $facts "any" -}}
{{- end -}}
{{- end -}}
{{- $spec := include "cxrgate.jobSpec" (list $root $name dict) | fromYaml -}}
{{- /* Those two can be changed in a Job that exists. */ -}}
{{- $facts = append $facts (omit $spec "backoffLimit" "activeDeadlineSeconds") -}}
{{- $_ := set $identity "fingerprint" (toJson $facts | sha256sum | trunc 12) -}}
{{- if $evaluation.schedule -}}
{{- $_ := set $identity "name" (include "cxrgate.fit" (list $stem 48)) -}}
{{- else -}}
{{- $jobs := lookup "batch/v1" "Job" $root.Release.Namespace "" -}}
{{- if not $jobs -}}
{{- $_ := set $identity "name" (printf "%s-%s" (include "cxrgate.fit" (list $stem 47)) (trunc 8 $identity.fingerprint)) -}}
{{- else -}}
{{- $_ := set $identity "name" (printf "%s-%d" (include "cxrgate.fit" (list $stem 52)) $root.Release.Revision) -}}
{{- $_ := set $identity "attempt" (randAlphaNum 12) -}}
{{- $repeats := include "cxrgate.evaluator" . | fromJson | dig "repeatOnUpgrade" true -}}
{{- range get $jobs "items" | default list -}}
{{- $earlier := dig "metadata" "annotations" "cxrgate/identity" "{}" . | fromJson -}}
{{- $isSame := and (eq ($earlier.fingerprint | default "") $identity.fingerprint) $earlier.attempt (not .metadata.deletionTimestamp) -}}
{{- $hasEnded := false -}}
{{- range dig "status" "conditions" list . -}}
{{- $hasEnded = or $hasEnded (and (eq .status "True") (ne .type "Suspended")) -}}
{{- end -}}
{{- if and $isSame $root.Release.IsUpgrade (not (and $hasEnded $repeats)) -}}
{{- $identity = $earlier -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- $_ := set $known $name $identity -}}
{{- end -}}
{{- get $known $name | toJson -}}
{{- end -}}

{{- define "cxrgate.checkEvaluation" -}}
{{- $root := first . -}}
{{- $name := last . -}}
{{- $values := $root.Values -}}
{{- $evaluation := get $values.evaluations $name -}}
{{- $shards := $evaluation.shards | default 1 | int -}}
{{- if $evaluation.import -}}
{{- if or $evaluation.model (gt $shards 1) -}}
{{- fail (printf "evaluations.%s is an import, which calls no model and has one shard; remove `model` and `shards`." $name) -}}
{{- end -}}
{{- else if not $evaluation.model -}}
{{- fail (printf "evaluations.%s needs a model, or `import: true`." $name) -}}
{{- else if not (hasKey (include "cxrgate.models" $root | fromYaml) $evaluation.model) -}}
{{- fail (printf "evaluations.%s.model is %q, which is not in gateway.models or triton.models." $name $evaluation.model) -}}
{{- end -}}
{{- if and $evaluation.monitor $evaluation.policy -}}
{{- fail (printf "evaluations.%s has a policy and a monitor, but a Job has one verdict; make it two evaluations." $name) -}}
{{- end -}}
{{- if not (or $values.data.existingClaim (contains "://" (toJson $evaluation.args)) (include "cxrgate.evaluator" . | fromJson).extraVolumes) -}}
{{- fail (printf "evaluations.%s needs data.existingClaim, the volume with the benchmark's files, or their s3:// URLs in args." $name) -}}
{{- end -}}
{{- if and $values.results.url $values.results.existingClaim -}}
{{- fail "results.url and results.existingClaim are two places for the same results; set one." -}}
{{- end -}}
{{- if and (gt $shards 1) (not $values.results.url) (not $values.results.existingClaim) (ne $values.results.accessMode "ReadWriteMany") -}}
{{- fail (printf "evaluations.%s has %d shards, which share their results; set results.url, or results.accessMode to ReadWriteMany." $name $shards) -}}
{{- end -}}
{{- end -}}
