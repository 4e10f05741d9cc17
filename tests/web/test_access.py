import pytest
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route, WebSocketRoute
from starlette.testclient import TestClient
from starlette.websockets import WebSocketDisconnect

from swelter_flows.web.access import Access

ACCESS = Access()
OWN, OTHER_PORT = "http://127.0.0.1:5000", "http://127.0.0.1:5001"


async def socket(connection):
    await connection.accept()
    await connection.send_text("in")


@pytest.fixture
def client():
    page = Route("/{path:path}", lambda request: PlainTextResponse("in"), methods=["GET", "POST"])
    app = Starlette(routes=[WebSocketRoute("/socket", socket), page])
    return TestClient(ACCESS.guard(app), OWN)


@pytest.mark.parametrize("path", ["/", "/a%20b/%C3%A9%3F", "//elsewhere.example/"])
def test_any_address_takes_the_token_and_leads_to_itself_without_it(client, path):
    reply = client.get(f"{OWN}{path}?m=1&token={ACCESS.token}&m=2")
    assert (reply.text, str(reply.url)) == ("in", f"{OWN}{ACCESS.root}{path}?m=1&m=2")
    assert "httponly" in reply.history[0].headers["set-cookie"].lower()
    assert reply.headers["referrer-policy"] == "same-origin"


@pytest.mark.parametrize(
    ("method", "headers", "status"),
    [
        ("POST", {"Origin": OWN, "Sec-Fetch-Site": "same-origin"}, 200),
        ("GET", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 200),  # a link
        ("POST", {"Origin": OTHER_PORT}, 403),
        ("POST", {"Origin": "null"}, 403),
        ("GET", {"Origin": OTHER_PORT}, 403),
        ("POST", {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "document"}, 403),
        ("GET", {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "script"}, 403),
        ("GET", {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"}, 403),
    ],
)
def test_the_cookie_serves_only_these_pages_and_links_to_them(client, method, headers, status):
    client.get("/", params={"token": ACCESS.token})
    assert client.request(method, f"{ACCESS.root}/", headers=headers).status_code == status


@pytest.mark.parametrize("token", ["", "é", ACCESS.token[:-1], Access().token], ids=range(4))
def test_another_token_is_refused(client, token):
    assert client.get("/", params={"token": token}).status_code == 403
    assert not client.cookies


def test_a_websocket_needs_the_token_too(client):
    with pytest.raises(WebSocketDisconnect), client.websocket_connect(f"{ACCESS.root}/socket"):
        pass
    with client.websocket_connect(
        "/socket", headers={"Authorization": f"Bearer {ACCESS.token}"}
    ) as s:
        assert s.receive_text() == "in"
