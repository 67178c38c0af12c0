{{- if and (.Values.metrics).enabled .Values.evaluations }}
{{- $keeper := include "cxrgate.resultsKeeper" . | fromJson }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "cxrgate.metadata" (list . "verdicts") | nindent 2 }}
spec:
  replicas: 1
  # The old pod may hold a ReadWriteOnce volume.
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "cxrgate.selectorLabels" (list . "verdicts") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "cxrgate.podLabels" (list . "verdicts" $keeper.podLabels) | nindent 8 }}
      annotations: {{ toJson $keeper.podAnnotations }}
    spec:
      {{- include "cxrgate.podSpec" (list . $keeper) | nindent 6 }}
      containers:
        - name: verdicts
          {{- include "cxrgate.container" (list . .Values.image) | nindent 10 }}
          command: [cxrgate, job-metrics]
          args:
            {{- include "cxrgate.resultsArgs" . | nindent 12 }}
            - --host=0.0.0.0
            {{- range $name, $_ := .Values.evaluations }}
            - --evaluation={{ $name }}
            {{- end }}
          env: {{ toJson $keeper.env }}
          envFrom: {{ toJson $keeper.envFrom }}
          ports:
            - {name: metrics, containerPort: 9464}
          readinessProbe: {tcpSocket: {port: metrics}, periodSeconds: 5}
          resources: {{ toJson .Values.metrics.resources }}
          volumeMounts:
            {{- include "cxrgate.resultsMounts" (list . $keeper) | nindent 12 }}
      volumes:
        {{- include "cxrgate.resultsVolumes" (list . $keeper) | nindent 8 }}
{{- end }}
