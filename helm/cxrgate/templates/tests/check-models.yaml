{{- $models := include "cxrgate.models" . | fromYaml | keys | sortAlpha | default (list "example") }}
{{- $options := include "cxrgate.clientArgs" . | fromYamlArray | join " " }}
apiVersion: v1
kind: Pod
metadata:
  name: {{ include "cxrgate.fullname" . }}-test
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "cxrgate.podLabels" (list . "evaluator" .Values.evaluator.podLabels) | nindent 4 }}
  {{- /* Helm does not uninstall a hook, and an older Helm would delete this one before `--logs` had read it. */}}
  {{- $deletes := semverCompare ">=4.2.0-0" .Capabilities.HelmVersion.Version }}
  {{- with and (not $deletes) (lookup "v1" "ConfigMap" .Release.Namespace (printf "%s-gateway" (include "cxrgate.fullname" .))) }}
  ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: {{ .metadata.name }}, uid: {{ quote .metadata.uid }}}]
  {{- end }}
  annotations:
    {{- $policy := ternary "before-hook-creation,hook-succeeded,hook-failed" "before-hook-creation" $deletes }}
    {{- merge (dict "helm.sh/hook" "test" "helm.sh/hook-delete-policy" $policy) .Values.evaluator.podAnnotations | toYaml | nindent 4 }}
spec:
  {{- include "cxrgate.podSpec" (list . .Values.evaluator) | nindent 2 }}
  restartPolicy: Never
  containers:
    # One container, since `helm test --logs` reads no more.
    - name: check
      {{- include "cxrgate.container" (list . .Values.image) | nindent 6 }}
      command:
        - sh
        - -c
        - |
          status=0
          for model; do
            echo "Model $model"
            cxrgate check --model="$model" {{ $options }} --gateway-wait=60 || status=1
          done
          exit $status
        - sh
      args: {{ toJson $models }}
      resources:
        requests: {cpu: 50m, memory: 128Mi}
        limits: {memory: 1Gi}
      volumeMounts:
        - {name: tmp, mountPath: /tmp}
        - {name: client, mountPath: /etc/cxrgate/client, readOnly: true}
  volumes:
    - name: tmp
      emptyDir: {}
    {{- include "cxrgate.clientVolume" . | nindent 4 }}
