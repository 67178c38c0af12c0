"""`cxrgate serve`."""

from pathlib import Path
from typing import Annotated

import typer

from cxrgate.cli.app import PREPARE, app


@app.command(rich_help_panel=PREPARE)
def serve(
    config: Annotated[Path, typer.Option(metavar="FILE", help="The gateway's YAML config.", show_default=False)],
    listen: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Listen here, whatever the config says.")
    ] = None,
    allow_unauthenticated: Annotated[
        bool,
        typer.Option("--allow-unauthenticated", help="Serve beyond loopback with no token or client certificate."),
    ] = False,
) -> None:
    """Serve the configured models over gRPC, until SIGTERM or Ctrl-C."""
    import asyncio

    from cxrgate.errors import InputError
    from cxrgate_gateway import server
    from cxrgate_gateway.addresses import split_address
    from cxrgate_gateway.config import load_config
    from cxrgate_gateway.telemetry import log_json_to_stderr

    settings = load_config(config)
    if listen is not None:
        try:
            split_address(listen)
        except ValueError as error:
            raise InputError(f"--listen {error}.") from None
        settings = settings.model_copy(update={"listen": listen})
    if allow_unauthenticated:
        settings = settings.model_copy(update={"allow_unauthenticated": True})
    log_json_to_stderr()
    asyncio.run(server.serve(settings))
