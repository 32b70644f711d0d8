"""The HTTP routes that raters use, all under ``/rate/``."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from functools import cache
from http import HTTPStatus
from importlib.resources import files
from typing import Any, TypeVar

from pydantic import ValidationError
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from voxelsight.core.errors import VoxelsightError, explain
from voxelsight.core.workspace import Workspace
from voxelsight.studies.links import PREFIX
from voxelsight.studies.messages import Arrival, Consent, Delivery, Message, Refusal
from voxelsight.studies.service import RaterService, Session

MAX_BODY_BYTES = 65_536
BODY_SECONDS = 20
_MAX_MESSAGE_LENGTH = 400
_MEDIA_TYPES = {"js": "text/javascript", "css": "text/css", "html": "text/html"}
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src blob: data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
}

Sent = TypeVar("Sent", bound=Message)
Endpoint = Callable[[Request], Awaitable[Response]]


def rater_routes(workspace: Workspace | None = None) -> list[Route]:
    """Routes for a Starlette app. The default workspace is opened at the first request."""
    service = RaterService(workspace)

    async def session_of(request: Request) -> Session:
        return await service.session(
            request.headers.get("authorization", "").removeprefix("Bearer ")
        )

    async def page(request: Request) -> Response:
        try:
            await service.door(request.path_params["link"])
        except Refusal as refusal:  # the page asks again, and shows the reason
            return _asset("index.html", refusal.status)
        return _asset("index.html")

    async def asset(request: Request) -> Response:
        return _asset(request.path_params["name"])

    async def arrive(request: Request) -> Response:
        return _json(await service.arrive(await _read(request, Arrival)))

    async def join(request: Request) -> Response:
        return _json(await service.join(await _read(request, Consent)))

    async def picture(request: Request) -> Response:
        session = await session_of(request)
        trial, position = (_whole_number(request.path_params[key]) for key in ("trial", "position"))
        png = await service.picture(session, trial, position)
        return Response(png, headers=_HEADERS, media_type="image/png")

    async def deliver(request: Request) -> Response:
        session = await session_of(request)
        session.deliveries.admit()
        return _json(await service.deliver(session, await _read(request, Delivery)))

    async def withdraw(request: Request) -> Response:
        await service.withdraw(await session_of(request))
        return _json({"withdrawn": True})

    table: list[tuple[str, str, Endpoint]] = [
        ("GET", "api/pictures/{trial}/{position}", picture),
        ("POST", "api/answers", deliver),
        ("POST", "api/arrive", arrive),
        ("POST", "api/join", join),
        ("POST", "api/withdraw", withdraw),
        ("GET", "assets/{name}", asset),
        ("GET", "{link}", page),
    ]
    return [Route(PREFIX + path, _refusing(end), methods=[method]) for method, path, end in table]


def _refusing(endpoint: Endpoint) -> Endpoint:
    async def respond(request: Request) -> Response:
        try:
            return await endpoint(request)
        except Refusal as refusal:
            response = _json({"error": str(refusal)[:_MAX_MESSAGE_LENGTH]}, refusal.status)
            if refusal.status == HTTPStatus.TOO_MANY_REQUESTS:
                response.headers["Retry-After"] = "1"
            return response
        except VoxelsightError as error:  # its message is for the researcher, not the rater
            logging.getLogger(__name__).error("%s", error)
            message = "The study cannot be reached just now. Try again in a moment."
            return _json({"error": message}, HTTPStatus.SERVICE_UNAVAILABLE)

    return respond


async def _read(request: Request, kind: type[Sent]) -> Sent:
    too_large = Refusal(
        HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
        f"A request may hold {MAX_BODY_BYTES:,} bytes at most. Send fewer answers at a time.",
    )
    if _whole_number(request.headers.get("content-length", "0")) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > MAX_BODY_BYTES:
                    raise too_large
        return kind.model_validate_json(body)
    except (TimeoutError, ClientDisconnect) as error:
        raise Refusal(
            HTTPStatus.REQUEST_TIMEOUT, "The request broke off. Send it again."
        ) from error
    except ValidationError as error:
        raise Refusal(HTTPStatus.UNPROCESSABLE_ENTITY, explain(error)) from error


def _whole_number(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) <= 20):
        raise Refusal(HTTPStatus.BAD_REQUEST, "A whole number was expected. Reload the page.")
    return int(text)


def _json(content: dict[str, Any], status: int = HTTPStatus.OK) -> Response:
    return JSONResponse(content, status, _HEADERS)


def _asset(name: str, status: int = HTTPStatus.OK) -> Response:
    if name not in _runner_files():
        raise Refusal(HTTPStatus.NOT_FOUND, "There is no such file. Reload the page.")
    return Response(_runner_files()[name], status, _HEADERS, _MEDIA_TYPES[name.rpartition(".")[2]])


@cache
def _runner_files() -> dict[str, bytes]:
    folder = files("voxelsight.studies") / "runner"
    return {
        file.name: file.read_bytes()
        for file in folder.iterdir()
        if file.name.rpartition(".")[2] in _MEDIA_TYPES
    }
