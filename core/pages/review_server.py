"""The review page's server. It listens on loopback, and a secret link of each reviewer's own opens it."""

import base64
import hashlib
import logging
import re
import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any, Literal

import msgspec
from aiohttp import web

from vcheck.manifests.errors import ConfigError, VcheckError
from vcheck.manifests.rows import short_hash
from vcheck.pages.review import page_state, render_page
from vcheck.studies.review.log import Round
from vcheck.studies.review.queue import Queue, Refused

log = logging.getLogger("vcheck")

HOST = "127.0.0.1"
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}
_NOTHING = "default-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
_WRONG_LINK = (
    "This link is incomplete or out of date. Nothing is lost.\n\n"
    "Open the link that `vcheck audit review` printed when it was last started.\n"
)


class _Request(msgspec.Struct, forbid_unknown_fields=True):
    action: Literal["show", "decide", "undo", "second-round"]
    round: Round = 1
    item: str = ""
    answers: dict[str, Any] = {}


class _Site:
    def __init__(self, queue: Queue, reviewers: Sequence[str]) -> None:
        self.queue = queue
        # New at every start: while this server is down, any program on its port could collect the old ones.
        self.tokens = {reviewer: secrets.token_urlsafe(24) for reviewer in reviewers}
        self.hosts: tuple[str, ...] = ()

    async def handle(self, request: web.BaseRequest) -> web.Response:
        response = await self._respond(request)
        response.headers.update(_HEADERS)
        response.headers.setdefault("Content-Security-Policy", _NOTHING)
        return response

    async def _respond(self, request: web.BaseRequest) -> web.Response:
        if (reviewer := self._admit(request)) is None:
            return web.Response(status=403, text=_WRONG_LINK)
        if request.method == "GET":
            page = render_page(self.queue, reviewer, short_hash(_identity(self.queue) + reviewer.encode()))
            headers = {"Content-Security-Policy": _policy(page)}
            return web.Response(text=page, content_type="text/html", headers=headers)
        if request.method != "POST":
            return web.Response(status=405, headers={"Allow": "GET, POST"})
        try:
            asked = msgspec.json.decode(await request.read(), type=_Request)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError, web.HTTPRequestEntityTooLarge):
            return web.json_response({"problem": "The request could not be read."}, status=400)
        try:
            return web.json_response(self._act(reviewer, asked))
        except Refused as refusal:
            return web.json_response({"problem": str(refusal)}, status=409)
        except VcheckError as error:
            log.error("%s", error)
            return web.json_response({"problem": str(error)}, status=507)

    def _admit(self, request: web.BaseRequest) -> str | None:
        """The Host check stops a site that renames itself to loopback, and the Origin check any other."""
        host = request.headers.get("Host")
        if host not in self.hosts or request.headers.get("Origin") not in (None, f"http://{host}"):
            return None
        offered = request.rel_url.raw_path.strip("/").encode(errors="replace")
        fitting = (
            who for who, token in self.tokens.items() if secrets.compare_digest(token.encode(), offered)
        )
        return next(fitting, None)

    def _act(self, reviewer: str, asked: _Request) -> dict[str, Any]:
        self.queue.log.refresh()
        withdrawn = None
        if asked.action == "second-round":
            self.queue.begin_second_round(reviewer)
        elif asked.action != "show":
            if (item := self.queue.items.get(asked.item)) is None:
                raise Refused("That answer is no longer part of this review.")
            if asked.action == "decide":
                self.queue.decide(reviewer, item, asked.round, asked.answers)
            else:
                withdrawn = self.queue.undo(reviewer, item, asked.round)
        return page_state(self.queue, reviewer, asked.round, withdrawn)


@asynccontextmanager
async def serving(queue: Queue, reviewers: Sequence[str], port: int | None) -> AsyncIterator[dict[str, str]]:
    """Gives each reviewer's link."""
    site = _Site(queue, reviewers)
    runner = web.ServerRunner(web.Server(site.handle, access_log=None), shutdown_timeout=1)
    await runner.setup()
    try:
        port = await _listen(runner, [port] if port is not None else _usual_ports(queue))
        site.hosts = (f"{HOST}:{port}", f"localhost:{port}")
        yield {reviewer: f"http://{HOST}:{port}/{token}/" for reviewer, token in site.tokens.items()}
    finally:
        await runner.cleanup()


async def _listen(runner: web.ServerRunner, ports: Sequence[int]) -> int:
    for port in ports:
        try:
            await web.TCPSite(runner, HOST, port).start()
        except OSError:
            continue
        return int(runner.addresses[0][1])
    raise ConfigError(f"port {ports[0]} is in use or not allowed. Choose another, or leave --port out.")


def _usual_ports(queue: Queue) -> list[int]:
    """The same after a restart, since a browser keeps an unsent decision under the port's name."""
    first = 20_000 + int(short_hash(_identity(queue)), 16) % 10_000
    return [*range(first, first + 10), 0]


def _identity(queue: Queue) -> bytes:
    return bytes(queue.log.path.resolve())


def _policy(page: str) -> str:
    """Allows the page's own script and style, by their hashes, and requests to this server."""
    allowed = (
        f"{tag}-src 'sha256-{base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()}'"
        for tag, code in re.findall(r"<(script|style)>(.*?)</\1>", page, re.DOTALL)
    )
    return "; ".join([_NOTHING, *allowed, "connect-src 'self'", "img-src data:"])
