{{- if and .Values.evaluations (not .Values.results.url) }}
{{- $keeper := include "cxrgate.resultsKeeper" . | fromJson }}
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
    spec:
      {{- include "cxrgate.resultsPodSpec" (list . $keeper) | nindent 6 }}
      restartPolicy: Never
      terminationGracePeriodSeconds: 1
      containers:
        - name: reader
          {{- include "cxrgate.container" (list . .Values.image) | nindent 10 }}
          command: [sleep, "3600"]
          workingDir: /results
          resources: {{ toJson $keeper.resources }}
          volumeMounts:
            {{- include "cxrgate.resultsMounts" (list . $keeper) | nindent 12 }}
      volumes:
        {{- include "cxrgate.resultsVolumes" (list . $keeper) | nindent 8 }}
    metadata:
      name: {{ include "cxrgate.fullname" . }}-reader
      namespace: {{ .Release.Namespace | quote }}
      labels:
        {{- include "cxrgate.podLabels" (list . "evaluator" $keeper.podLabels) | nindent 8 }}
      annotations: {{ toJson $keeper.podAnnotations }}
  # Follows the pod, and is followed by this ConfigMap's uid, so that the pod goes when the release does.
  owner: {{ printf "  ownerReferences:\n    - apiVersion: v1\n      kind: ConfigMap\n      name: %s-reader\n      uid: " (include "cxrgate.fullname" .) | quote }}
{{- end }}
