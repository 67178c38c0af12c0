{{- if .Values.evaluations }}
# A pod to start on request, since a Job's ended pods cannot be entered. One that ran all the time would tie a
# ReadWriteOnce volume to its node.
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "cxrgate.metadata" (list . "results" "reader") | nindent 2 }}
data:
  pod: |
    apiVersion: v1
    kind: Pod
    metadata:
      name: {{ include "cxrgate.fullname" . }}-reader
      namespace: {{ .Release.Namespace | quote }}
      labels:
        {{- include "cxrgate.podLabels" (list . "evaluator" .Values.evaluator.podLabels) | nindent 8 }}
      annotations: {{ toJson .Values.evaluator.podAnnotations }}
    spec:
      {{- include "cxrgate.podSpec" (list . .Values.evaluator) | nindent 6 }}
      restartPolicy: Never
      terminationGracePeriodSeconds: 1
      containers:
        - name: reader
          {{- include "cxrgate.container" (list . .Values.image) | nindent 10 }}
          command: [sleep, "3600"]
          workingDir: /results
          resources: {{ toJson .Values.evaluator.resources }}
          volumeMounts:
            {{- include "cxrgate.resultsMount" . | nindent 12 }}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: results
          persistentVolumeClaim: {claimName: {{ include "cxrgate.resultsClaim" . | quote }}}
        - name: tmp
          emptyDir: {}
{{- end }}
