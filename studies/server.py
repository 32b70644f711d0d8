"""A server with the rater routes and nothing else."""

import socket

import uvicorn
from starlette.applications import Starlette

from voxelsight.core.errors import InputError
from voxelsight.core.workspace import Workspace
from voxelsight.studies.routes import rater_routes

_BACKLOG = 2_048
_KEEP_ALIVE_SECONDS = 75


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except (OSError, UnicodeError, TypeError) as error:
        raise InputError(
            f"Cannot listen on {host}, port {port} ({error}). Choose another --host or --port."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener


def serve(workspace: Workspace, listener: socket.socket) -> None:
    """Serve until interrupted. There is no access log, which would hold addresses."""
    config = uvicorn.Config(
        Starlette(routes=rater_routes(workspace)),
        access_log=False,
        log_level="warning",
        server_header=False,
        proxy_headers=False,
        ws="none",
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=5,
    )
    uvicorn.Server(config).run([listener])
