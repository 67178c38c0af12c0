# The gateway and Triton on one machine. docs/kubernetes.md shows how to use it.
name: cxrgate

x-hardened: &hardened
  read_only: true
  tmpfs: ["/tmp:exec,mode=1777"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

services:
  gateway:
    <<: *hardened
    image: cxrgate:0.1.0
    build: {context: ., target: cxrgate}
    command: [serve, --config, /etc/cxrgate/gateway.yaml]
    environment:
      CXRGATE_GATEWAY_TOKEN: ${CXRGATE_GATEWAY_TOKEN:?set it to a secret of your choice, which clients then send}
    volumes: ["./docker/gateway.yaml:/etc/cxrgate/gateway.yaml:ro"]
    ports: ["127.0.0.1:50051:50051"]
    # Longer than the gateway's drain_seconds.
    stop_grace_period: 340s
    depends_on:
      triton: {condition: service_healthy}

  triton:
    <<: *hardened
    image: cxrgate-triton:0.1.0
    build: {context: ., target: triton}
    # The Python backend passes tensors through shared memory.
    shm_size: 1gb
    healthcheck:
      test: [CMD, python3, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8000/v2/health/ready')"]
      interval: 5s
      start_period: 10m
