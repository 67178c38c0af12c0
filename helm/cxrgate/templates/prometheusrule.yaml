{{- if and (.Values.prometheusRule).enabled .Values.evaluations }}
{{- if not (.Values.metrics).enabled }}
{{- fail "prometheusRule.enabled needs metrics.enabled, which serves the verdicts." }}
{{- end }}
{{- $of := printf "namespace=%q,service=\"%s-verdicts\"" .Release.Namespace (include "cxrgate.fullname" .) }}
{{- $labels := merge (deepCopy .Values.prometheusRule.alertLabels) (dict "severity" "warning") | toJson }}
{{- $evaluation := "{{ $labels.evaluation }}" }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "cxrgate.fullname" . }}-verdicts
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "cxrgate.labels" (list . "verdicts" .Values.prometheusRule.labels) | nindent 4 }}
spec:
  groups:
    - name: {{ include "cxrgate.fullname" . }}
      rules:
        {{- range list
          (list "GateFailed" "fail" "The model failed the gate of %s.")
          (list "Inconclusive" "inconclusive" "The evidence of %s is inconclusive.")
          (list "DriftAlarm" "alarm" "The live scores of %s have moved from the accepted run.")
        }}
        - alert: Cxrgate{{ first . }}
          expr: cxrgate_evaluation_verdict{ {{- $of }},verdict={{ index . 1 | quote }}} == 1
          labels: {{ $labels }}
          annotations: {summary: {{ printf (last .) $evaluation | quote }}}
        {{- end }}
        - alert: CxrgateOutage
          expr: cxrgate_evaluation_state{ {{- $of }},state="outage"} == 1
          for: 15m
          labels: {{ $labels }}
          annotations: {summary: "{{ $evaluation }} has no verdict, since its model, gateway or storage is down."}
        - alert: CxrgateBadInput
          expr: cxrgate_evaluation_state{ {{- $of }},state="bad_input"} == 1
          labels: {{ $labels }}
          annotations: {summary: "{{ $evaluation }} was refused; its log names the cause."}
        - alert: CxrgateResultsUnread
          expr: absent(cxrgate_results_read_timestamp_seconds{ {{- $of }}} > time() - 300)
          for: 15m
          labels: {{ $labels }}
          annotations: {summary: "The verdicts cannot be read, so the other alerts are blind."}
        {{- range $name, $settings := .Values.evaluations }}
        {{- $one := printf "%s,evaluation=%q" $of $name }}
        {{- $age := printf "time() - cxrgate_evaluation_last_start_timestamp_seconds{%s}" $one }}
        - alert: CxrgateUnfinished
          expr: time() - cxrgate_evaluation_unfinished_since_timestamp_seconds{ {{- $one }}} > {{ int64 (include "cxrgate.evaluator" (list $ $name) | fromJson).deadlineSeconds }}
          labels: {{ $labels }}
          annotations: {summary: "{{ $name }} has passed its deadline with no verdict."}
        {{- if and $settings.schedule (not $settings.suspend) }}
        {{- /* A day, a week, a month or a year, by the coarsest field of the schedule, and two hours. */}}
        {{- $named := dict "@weekly" "0 0 * * 0" "@monthly" "0 0 1 * *" "@yearly" "0 0 1 1 *" "@annually" "0 0 1 1 *" }}
        {{- $fields := concat (regexSplit " +" (get $named $settings.schedule | default $settings.schedule | trim | replace "?" "*") -1) (list "*" "*" "*" "*") }}
        {{- $days := ternary (ternary (ternary 1 7 (eq (index $fields 4) "*")) 31 (eq (index $fields 2) "*")) 366 (eq (index $fields 3) "*") }}
        - alert: CxrgateMissedRun
          expr: {{ $age }} > {{ $settings.overdueSeconds | default (add (mul $days 86400) 7200) | int64 }}
          labels: {{ $labels }}
          annotations: {summary: "{{ $name }} has not started on its schedule."}
        {{- end }}
        {{- end }}
{{- end }}
