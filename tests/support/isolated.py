"""Runs a server in a network namespace of its own, and relays one loopback port of this machine to it.

Orthanc listens on every interface, and has no setting against that. In the namespace there is only loopback.
"""

import fcntl
import os
import signal
import socket
import struct
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress

_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1


@contextmanager
def isolated(command, inner_port, log, *, port=0, environment=None, delay=0):
    """Yields the process and the port on 127.0.0.1. A socket stays in the namespace in which it was made.

    A GET or HEAD request is held back for `delay` seconds, as on its way to a distant server.
    """
    with socket.create_server(("127.0.0.1", port), backlog=128) as listener, log.open("a") as output:
        port = listener.getsockname()[1]
        relay = [sys.executable, "-I", __file__, listener.fileno(), inner_port, delay, *command]
        process = subprocess.Popen(
            ["unshare", "--net", *(["--map-root-user"] if os.getuid() else []), *map(str, relay)],
            pass_fds=[listener.fileno()],
            stdout=output,
            stderr=subprocess.STDOUT,
            env={"PATH": os.environ["PATH"], **(environment or {})},
            cwd=log.parent,
            start_new_session=True,
        )
    try:
        yield process, port
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _copy(source, target, delay):
    """Through a pipe, inside the kernel, so that the relay takes little CPU time from a benchmark."""
    out, into = os.pipe()
    with suppress(OSError):
        while start := source.recv(4, socket.MSG_PEEK):
            if delay and start in (b"GET ", b"HEAD"):
                time.sleep(delay)
            size = os.splice(source.fileno(), into, 1 << 20)
            while size:
                size -= os.splice(out, target.fileno(), size)
    with suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)
    os.close(out)
    os.close(into)


def _relay(client, inner_port, delay):
    with client, suppress(OSError), socket.create_connection(("127.0.0.1", inner_port)) as server:
        for each in (client, server):
            each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        requests = threading.Thread(target=_copy, args=(client, server, delay), daemon=True)
        requests.start()
        _copy(server, client, 0)
        requests.join()


def _accept(listener, inner_port, delay):
    while True:
        threading.Thread(target=_relay, args=(listener.accept()[0], inner_port, delay), daemon=True).start()


def _main(listener, inner_port, delay, *command):
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
    arguments = (socket.socket(fileno=int(listener)), int(inner_port), float(delay))
    threading.Thread(target=_accept, args=arguments, daemon=True).start()
    return subprocess.run(command).returncode


if __name__ == "__main__":
    sys.exit(_main(*sys.argv[1:]))
