{{- $gateway := .Values.gateway }}
{{- $startsJob := false }}
{{- range .Values.evaluations }}
{{- $startsJob = or $startsJob (not .schedule) }}
{{- end }}
{{- /* The gateway restarts with Triton too, so that it keeps no connection to the old one. */}}
{{- $checksum := print (include "cxrgate.gatewayConfig" .) (toJson .Values.triton) | sha256sum }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "cxrgate.metadata" (list . "gateway") | nindent 2 }}
spec:
  {{- if not $gateway.autoscaling.enabled }}
  replicas: {{ int $gateway.replicas }}
  {{- end }}
  strategy:
    type: RollingUpdate
    rollingUpdate:
      # An extra replica would exceed the rate limits.
      maxSurge: 0
      {{- if $startsJob }}
      # An upgrade's Job starts at once, and has no use for a replica that still serves the old model.
      maxUnavailable: 100%
      {{- else }}
      maxUnavailable: 1
      {{- end }}
  selector:
    matchLabels:
      {{- include "cxrgate.selectorLabels" (list . "gateway") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "cxrgate.podLabels" (list . "gateway" $gateway.podLabels) | nindent 8 }}
      annotations:
        {{- merge (dict "checksum/config" $checksum) $gateway.podAnnotations | toYaml | nindent 8 }}
    spec:
      {{- include "cxrgate.podSpec" (list . $gateway) | nindent 6 }}
      terminationGracePeriodSeconds: {{ add (include "cxrgate.drainSeconds" .) 10 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "cxrgate.selectorLabels" (list . "gateway") | nindent 14 }}
      containers:
        - name: gateway
          {{- include "cxrgate.container" (list . .Values.image) | nindent 10 }}
          command: [cxrgate, serve]
          args: [--config=/etc/cxrgate/config/gateway.yaml]
          env:
            - name: CXRGATE_MODEL_CONFIGURATIONS
              value: {{ include "cxrgate.configurations" (list . (include "cxrgate.models" . | fromYaml | keys)) | quote }}
            {{- range $gateway.env }}
            - {{ toJson . }}
            {{- end }}
          {{- with $gateway.envFrom }}
          envFrom: {{ toJson . }}
          {{- end }}
          ports:
            - {name: grpc, containerPort: 50051}
            # The kubelet's gRPC probes cannot speak TLS.
            - {name: health, containerPort: 50052}
            - {name: metrics, containerPort: 9464}
          startupProbe: {grpc: {port: 50052}, periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 60}
          readinessProbe: {grpc: {port: 50052}, periodSeconds: 5, timeoutSeconds: 5}
          livenessProbe: {grpc: {port: 50052}, periodSeconds: 20, timeoutSeconds: 10, failureThreshold: 6}
          resources: {{ toJson $gateway.resources }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: config, mountPath: /etc/cxrgate/config, readOnly: true}
            - {name: tokens, mountPath: /etc/cxrgate/tokens, readOnly: true}
            {{- if $gateway.tls.existingSecret }}
            - {name: tls, mountPath: /etc/cxrgate/tls, readOnly: true}
            {{- end }}
            {{- if $gateway.tls.clientSecret }}
            - {name: client-ca, mountPath: /etc/cxrgate/client-ca, readOnly: true}
            {{- end }}
            {{- include "cxrgate.secretMounts" $gateway.secretFiles | indent 12 }}
      volumes:
        - name: tmp
          emptyDir: {}
        - name: config
          configMap: {name: {{ include "cxrgate.fullname" . }}-gateway}
        - name: tokens
          secret: {secretName: {{ include "cxrgate.tokenSecret" . | quote }}}
        {{- with $gateway.tls.existingSecret }}
        - name: tls
          secret: {secretName: {{ quote . }}}
        {{- end }}
        {{- with $gateway.tls.clientSecret }}
        - name: client-ca
          secret:
            secretName: {{ quote . }}
            items: [{key: ca.crt, path: ca.crt}]
        {{- end }}
        {{- include "cxrgate.secretVolumes" $gateway.secretFiles | indent 8 }}
