"""gRPC options and texts of the gateway and its client, kept together because they must agree."""

MAX_MESSAGE_BYTES = 320 << 20
MAX_STUDY_IMAGES = 16
SERVICE_NAME = "cxrgate_gateway.v1.GatewayService"
REQUEST_ID_KEY = "x-request-id"
# The chart gives each model's configuration a hash. A gateway has those it serves, and a Job sends those it tests.
CONFIGURATIONS_VARIABLE = "CXRGATE_MODEL_CONFIGURATIONS"
CONFIGURATIONS_KEY = "x-model-configurations"

# Warnings of a call that `cxrgate check` looks for.
THINKING_NOT_OFF = (
    "The model thought, though the run records thinking as off; leave out --no-thinking, "
    "or give the server's own switch in --extra-body."
)
THINKING_NOT_SEEN = (
    "The reply shows no thinking, though the run records it as on; check that the model and its server have the switch."
)

_PING_EVERY_MS = 30_000

_BOTH_ENDS: tuple[tuple[str, int], ...] = (
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.max_send_message_length", MAX_MESSAGE_BYTES),
    ("grpc.keepalive_time_ms", _PING_EVERY_MS),
    ("grpc.keepalive_timeout_ms", 20_000),
    # A long generation sends no data for minutes, and pings are all that shows a lost peer.
    ("grpc.http2.max_pings_without_data", 0),
)

SERVER_OPTIONS: tuple[tuple[str, int], ...] = (
    *_BOTH_ENDS,
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.min_ping_interval_without_data_ms", _PING_EVERY_MS // 6),
    # Otherwise a second gateway on the same port starts, and silently takes half of the calls.
    ("grpc.so_reuseport", 0),
)

CLIENT_OPTIONS: tuple[tuple[str, int], ...] = (
    *_BOTH_ENDS,
    # gRPC's own wait grows to two minutes, which would outlast a gateway's restart.
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 2_000),
)
