apiVersion: v1
kind: Service
metadata:
  {{- include "cxrgate.metadata" (list . "gateway") | nindent 2 }}
spec:
  # Headless, so that a client sees every replica. Behind one address, its single connection would stay on one.
  clusterIP: None
  selector:
    {{- include "cxrgate.selectorLabels" (list . "gateway") | nindent 4 }}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
    - {name: metrics, port: 9464, targetPort: metrics}
