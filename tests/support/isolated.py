"""Runs a server in a network namespace of its own, and relays one loopback port of this machine to it.

Orthanc listens on every interface, and has no setting against that. In the namespace there is only loopback.
"""

import asyncio
import fcntl
import os
import signal
import socket
import struct
import subprocess
import sys
from contextlib import contextmanager, suppress

_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1


@contextmanager
def isolated(command, inner_port, log, *, port=0, environment=None):
    """Yields the process and the port on 127.0.0.1. A socket stays in the namespace in which it was made."""
    with socket.create_server(("127.0.0.1", port), backlog=128) as listener, log.open("a") as output:
        port = listener.getsockname()[1]
        relay = [sys.executable, "-I", __file__, listener.fileno(), inner_port, *command]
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


async def _copy(reader, writer):
    with suppress(OSError):
        while data := await reader.read(1 << 18):
            writer.write(data)
            await writer.drain()
    writer.close()


async def _relay(listener, inner_port, command):
    async def connect(reader, writer):
        try:
            inner_reader, inner_writer = await asyncio.open_connection("127.0.0.1", inner_port)
        except OSError:
            writer.close()
        else:
            await asyncio.gather(_copy(reader, inner_writer), _copy(inner_reader, writer))

    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
    server = await asyncio.create_subprocess_exec(*command)
    await asyncio.start_server(connect, sock=listener)
    return await server.wait()


if __name__ == "__main__":
    sys.exit(asyncio.run(_relay(socket.socket(fileno=int(sys.argv[1])), int(sys.argv[2]), sys.argv[3:])))
