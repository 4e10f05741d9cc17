"""Who may use the pages: whoever holds the token. Every user of a machine can reach its loopback.

A browser shows the token once, in the address, and from then on in a cookie. But it sends a host's
cookies to all its ports, and so to another user's server. The pages therefore lie under a random
path, which only the token's holder learns, and the cookie is bound to that path.
"""

import re
import secrets
from dataclasses import dataclass, field

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

REFUSAL = (
    "These pages need their token.\n"
    "Open the whole address that `swelter ui` printed. It is new at each start.\n"
)
HEADERS = {"Referrer-Policy": "same-origin", "X-Content-Type-Options": "nosniff"}
# Prefect's pages ask their questions by POST and by websocket too.
PREFECT_QUERIES = (
    r"/api/(ui/[\w/-]+|events/count-by/\w+|\w+/(filter|count|history|paginate|lateness|out))/?"
)


@dataclass(frozen=True)
class Access:
    """The secrets of one start of the server."""

    token: str = field(default_factory=lambda: secrets.token_hex(24), repr=False)
    root: str = field(default_factory=lambda: f"/{secrets.token_hex(8)}", repr=False)
    """The path that all pages lie under."""

    def guard(self, app: ASGIApp) -> ASGIApp:
        """Return an app that lets only the token's holder through to ``app``, under `root`."""

        async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
            async def send_with_headers(message: Message) -> None:
                if message["type"] == "http.response.start":
                    MutableHeaders(scope=message).update(HEADERS)
                await send(message)

            request = HTTPConnection(scope)
            path = self.root + scope["path"].removeprefix(self.root)
            inner = {**scope, "root_path": self.root, "path": path}
            if scope.get("method") == "GET" and self._is_token(request.query_params.get("token")):
                respond: ASGIApp = self._log_in(request)
            elif self._admits(request):
                respond = app
            else:
                respond = _refusal(scope, PlainTextResponse(REFUSAL, 403))
            await respond(inner, receive, send_with_headers)

        return guarded

    @property
    def _cookie(self) -> str:
        return f"swelter-{self.root[1:]}"  # so that no other server can set one in its place

    def _is_token(self, shown: str | None) -> bool:
        return secrets.compare_digest((shown or "").encode(), self.token.encode())

    def _admits(self, request: HTTPConnection) -> bool:
        if self._is_token(request.headers.get("authorization", "").removeprefix("Bearer ")):
            return True
        return self._is_token(request.cookies.get(self._cookie)) and not _is_foreign(request)

    def _log_in(self, request: HTTPConnection) -> Response:
        """Move the token from the address, which gets copied and photographed, into the cookie."""
        path = request.scope["raw_path"].decode("latin-1").removeprefix(self.root)
        query = request.url.remove_query_params("token").query
        response = RedirectResponse(f"{self.root}{path}{'?' * bool(query)}{query}", 303)
        response.set_cookie(self._cookie, self.token, path=f"{self.root}/", httponly=True)
        return response


def read_only(prefect: ASGIApp, base: str) -> ASGIApp:
    """Refuse changes in Prefect's pages under ``base``: schedules are run from their database."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        method, path = scope.get("method"), scope["path"].removeprefix(base)
        asks = method in ("POST", None) and re.fullmatch(PREFECT_QUERIES, path)
        refusal = _refusal(scope, JSONResponse({"detail": "These pages only read."}, 403))
        respond = prefect if asks or method in ("GET", "HEAD") else refusal
        await respond({**scope, "root_path": ""}, receive, send)  # its own routes hold `base`

    return guarded


def _is_foreign(request: HTTPConnection) -> bool:
    """Say whether another site's page made the browser ask, by other means than a link.

    ``SameSite`` does not tell, as the other ports of a host count as its own site.
    """
    headers = request.headers
    own = f"http://{headers.get('host')}"
    followed = request.scope.get("method") == "GET" and headers.get("sec-fetch-dest") == "document"
    elsewhere = headers.get("sec-fetch-site") in ("same-site", "cross-site")
    return headers.get("origin", own) != own or (elsewhere and not followed)


def _refusal(scope: Scope, response: Response) -> ASGIApp:
    return response if scope["type"] == "http" else WebSocketClose()
