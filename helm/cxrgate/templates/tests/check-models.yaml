{{- $models := include "cxrgate.models" . | fromYaml | keys | sortAlpha | default (list "example") }}
apiVersion: v1
kind: Pod
metadata:
  name: {{ include "cxrgate.fullname" . }}-test
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "cxrgate.podLabels" (list . "evaluator" .Values.evaluator.podLabels) | nindent 4 }}
  annotations:
    {{- $hook := dict "helm.sh/hook" "test" "helm.sh/hook-delete-policy" "before-hook-creation" }}
    {{- merge $hook .Values.evaluator.podAnnotations | toYaml | nindent 4 }}
spec:
  {{- include "cxrgate.podSpec" (list . .Values.evaluator) | nindent 2 }}
  restartPolicy: Never
  containers:
    {{- range $index, $model := $models }}
    - name: check-{{ $index }}
      {{- include "cxrgate.container" (list $ $.Values.image) | nindent 6 }}
      command: [cxrgate, check]
      args:
        - {{ printf "--model=%s" $model | quote }}
        {{- include "cxrgate.clientArgs" $ | nindent 8 }}
        - --gateway-wait=60
      resources:
        requests: {cpu: 50m, memory: 128Mi}
        limits: {memory: 1Gi}
      volumeMounts:
        - {name: tmp, mountPath: /tmp}
        - {name: client, mountPath: /etc/cxrgate/client, readOnly: true}
    {{- end }}
  volumes:
    - name: tmp
      emptyDir: {}
    {{- include "cxrgate.clientVolume" . | nindent 4 }}
