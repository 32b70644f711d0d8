"""Who may reach the dashboard: this machine, or anyone with the password."""

import base64
import ipaddress
import os
import secrets
import time
from collections import deque

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from voxelsight.core.errors import InputError

PASSWORD_VARIABLE = "VOXELSIGHT_PASSWORD"
_COOKIE = "voxelsight_access"
_MOST_FAILURES_A_MINUTE = 10


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def check_binding(host: str | None) -> None:
    if not is_loopback(host) and not os.environ.get(PASSWORD_VARIABLE):
        raise InputError(
            f"The dashboard reads and writes this machine's files, so it will not listen on "
            f"{host or 'every address'} without a password. Set {PASSWORD_VARIABLE}, or put only "
            "the rater pages on the network with: voxelsight collect"
        )


class PasswordGate:
    """ASGI middleware that, if a password is set, asks for it on all but ``open_prefix``.

    A cookie then stands in for it, since not every browser sends it with a WebSocket.
    """

    def __init__(self, app: ASGIApp, open_prefix: str) -> None:
        self._app, self._open_prefix = app, open_prefix
        self._password = os.environ.get(PASSWORD_VARIABLE, "").encode()
        self._pass = secrets.token_urlsafe()
        self._failures: deque[float] = deque(maxlen=_MOST_FAILURES_A_MINUTE)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not self._password or scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        if scope["path"].startswith(self._open_prefix) and scope["type"] == "http":
            return await self._app(scope, receive, send)
        connection = HTTPConnection(scope)
        if secrets.compare_digest(
            connection.cookies.get(_COOKIE, "").encode(), self._pass.encode()
        ):
            return await self._app(scope, receive, send)
        refusal = self._refusal(connection.headers.get("authorization"))
        if refusal:
            return await (refusal if scope["type"] == "http" else WebSocketClose())(
                scope, receive, send
            )

        async def send_with_cookie(message: Message) -> None:
            if message["type"] == "http.response.start":
                cookie = f"{_COOKIE}={self._pass}; Path=/; HttpOnly; SameSite=Strict"
                MutableHeaders(scope=message).append("set-cookie", cookie)
            await send(message)

        return await self._app(scope, receive, send_with_cookie)

    def _refusal(self, authorization: str | None) -> PlainTextResponse | None:
        if authorization:
            is_full = len(self._failures) == self._failures.maxlen
            if is_full and time.monotonic() - self._failures[0] < 60:
                return PlainTextResponse("Too many wrong passwords. Wait a minute.", 429)
            try:
                given = base64.b64decode(authorization.partition(" ")[2]).partition(b":")[2]
            except ValueError:
                given = b""
            if secrets.compare_digest(given, self._password):
                return None
            self._failures.append(time.monotonic())
        challenge = {"WWW-Authenticate": 'Basic realm="Voxelsight", charset="UTF-8"'}
        return PlainTextResponse(
            "Give the dashboard's password, with any user name.", 401, challenge
        )
