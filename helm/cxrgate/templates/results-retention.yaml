{{- if and .Values.evaluations (.Values.results.retention).days }}
{{- $retention := .Values.results.retention }}
{{- $keeper := include "cxrgate.resultsKeeper" . | fromJson }}
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ include "cxrgate.fit" (list (include "cxrgate.fullname" .) 36) }}-delete-old-runs
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "cxrgate.labels" (list . "retention") | nindent 4 }}
spec:
  schedule: {{ quote $retention.schedule }}
  concurrencyPolicy: Forbid
  jobTemplate:
    metadata:
      labels:
        {{- include "cxrgate.labels" (list . "retention") | nindent 8 }}
    spec:
      activeDeadlineSeconds: {{ int64 $keeper.deadlineSeconds }}
      template:
        metadata:
          labels:
            {{- include "cxrgate.podLabels" (list . "evaluator" $keeper.podLabels) | nindent 12 }}
          annotations: {{ toJson $keeper.podAnnotations }}
        spec:
          {{- include "cxrgate.resultsPodSpec" (list . $keeper) | nindent 10 }}
          restartPolicy: Never
          containers:
            - name: retention
              {{- include "cxrgate.container" (list . .Values.image) | nindent 14 }}
              command: [cxrgate, job-retention]
              args:
                {{- include "cxrgate.resultsArgs" . | nindent 16 }}
                - --days={{ toJson $retention.days }}
                {{- range $name, $_ := .Values.evaluations }}
                - --evaluation={{ $name }}
                {{- with include "cxrgate.baseline" (list $ $name) }}
                - {{ printf "--keep=%s" . | quote }}
                {{- end }}
                {{- end }}
                {{- range $retention.keep }}
                - {{ printf "--keep=%s" . | quote }}
                {{- end }}
              env: {{ toJson $keeper.env }}
              envFrom: {{ toJson $keeper.envFrom }}
              resources: {{ toJson $keeper.resources }}
              volumeMounts:
                {{- include "cxrgate.resultsMounts" (list . $keeper) | nindent 16 }}
          volumes:
            {{- include "cxrgate.resultsVolumes" (list . $keeper) | nindent 12 }}
{{- end }}
