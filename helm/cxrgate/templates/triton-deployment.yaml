{{- $triton := .Values.triton }}
{{- if $triton.enabled }}
{{- $resources := deepCopy $triton.resources }}
{{- if $triton.gpus }}
{{- $resources = merge $resources (dict "limits" (dict "nvidia.com/gpu" (int $triton.gpus))) }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "cxrgate.metadata" (list . "triton") | nindent 2 }}
spec:
  replicas: 1
  # The old pod holds the GPU, and must not answer the new evaluation.
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "cxrgate.selectorLabels" (list . "triton") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "cxrgate.podLabels" (list . "triton" $triton.podLabels) | nindent 8 }}
      {{- with $triton.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      {{- include "cxrgate.podSpec" (list . $triton) | nindent 6 }}
      terminationGracePeriodSeconds: 60
      containers:
        - name: triton
          {{- include "cxrgate.container" (list . $triton.image) | nindent 10 }}
          # No command, so that NVIDIA's entry point sets up the GPU's libraries.
          args:
            - tritonserver
            - {{ printf "--model-repository=%s" $triton.repository | quote }}
            - --model-control-mode=explicit
            {{- range $triton.models }}
            - {{ printf "--load-model=%s" . | quote }}
            {{- end }}
            {{- range $triton.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with $triton.env }}
          env: {{ toJson . }}
          {{- end }}
          ports:
            - {name: http, containerPort: 8000}
            - {name: grpc, containerPort: 8001}
            - {name: metrics, containerPort: 8002}
          # Large weights take many minutes to load.
          startupProbe: {httpGet: {path: /v2/health/ready, port: http}, periodSeconds: 5, failureThreshold: 360}
          readinessProbe: {httpGet: {path: /v2/health/ready, port: http}, timeoutSeconds: 5}
          livenessProbe: {httpGet: {path: /v2/health/live, port: http}, timeoutSeconds: 10, failureThreshold: 6}
          resources: {{ toJson $resources }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: shm, mountPath: /dev/shm}
            {{- if $triton.modelVolume.existingClaim }}
            - {name: models, mountPath: /models, readOnly: true}
            {{- end }}
      volumes:
        - name: tmp
          emptyDir: {}
        - name: shm
          emptyDir: {medium: Memory, sizeLimit: {{ $triton.sharedMemory }}}
        {{- with $triton.modelVolume.existingClaim }}
        - name: models
          persistentVolumeClaim: {claimName: {{ quote . }}, readOnly: true}
        {{- end }}
{{- end }}
