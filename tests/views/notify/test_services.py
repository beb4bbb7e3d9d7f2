"""Pasted webhooks, against a local stand-in that enforces each service's format.

The stand-in is the sender's proxy, and answers in the service's place. It forwards nothing.
"""

import http.server
import json
import os
import ssl
import sys
import threading
from urllib.parse import parse_qsl, urlsplit

import pytest
import trustme
from rig import answer, refusal

from traineta.cli.notify import TEXT
from traineta.views.notify import sender

pytestmark = pytest.mark.slow

# Should the sender ever pass over its proxy, it still reaches no other machine.
LOOPBACK_ONLY = """
import sys

def refuse_other_hosts(event, arguments):
    if event in ("socket.getaddrinfo", "socket.gethostbyname") and arguments[0] != "127.0.0.1":
        raise OSError("only loopback")

sys.addaudithook(refuse_other_hosts)
"""
TRIGGER = "workflows/0a1b2c/triggers/manual/paths/invoke"
SIGNATURE = "sp=%2Ftriggers%2Fmanual%2Frun&sv=1.0&sig=s3cret-_A"
DISCORD = "https://discord.com/api/webhooks/1234/s3cret-_A"
SLACK = "https://hooks.slack.com/services/T0123/B0456/s3cretA"
CHAT = "https://chat.googleapis.com/v1/spaces/AAQA-b_c/messages?key=AIza-k&token=s3cret-_A%3D"
LOGIC = f"https://prod-1.westus.logic.azure.com:443/{TRIGGER}?api-version=2016-06-01&{SIGNATURE}"
POWER = (
    "https://default0a.1b.environment.api.powerplatform.com:443"
    f"/powerautomate/automations/direct/{TRIGGER}?api-version=1&{SIGNATURE}"
)
NTFY = "https://ntfy.sh/s3cret"


def discord(body):
    assert body.get("content") or body.get("embeds")
    assert len(body.get("content", "")) <= 2000
    return body.get("content") or body["embeds"][0]["description"]


def slack(body):
    return body.get("text") or body["attachments"][0]["text"]


def google_chat(body):
    assert body.keys() <= {"text", "cardsV2", "thread"}
    return body["text"]


def teams(body):
    [attachment] = body["attachments"]
    assert body["type"] == "message"
    assert attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
    card = attachment["content"]
    assert (card["type"], float(card["version"]) <= 1.5) == ("AdaptiveCard", True)
    return " ".join(block["text"] for block in card["body"] if block["type"] == "TextBlock")


def ntfy(body):
    assert body["topic"] == "s3cret"
    return body["message"]


def own_webhook(body):
    assert body.keys() == {"event", "name", "text", "forecast"}
    return body["text"]


# What is pasted, where the message must arrive, and what that service shows of a body.
PASTED = [
    (DISCORD, DISCORD, discord),
    (
        "https://ptb.discord.com/api/v10/webhooks/56/s3cret?thread_id=78",
        "https://discord.com/api/webhooks/56/s3cret?thread_id=78",
        discord,
    ),
    (SLACK, SLACK, slack),
    (CHAT, CHAT, google_chat),
    (LOGIC, LOGIC, teams),
    (POWER, POWER, teams),
    (NTFY, "https://ntfy.sh/", ntfy),  # at a topic's own path, JSON is shown raw
    ("https://example.com/hook", "https://example.com/hook", own_webhook),
]


def is_at(requested, address):
    """Whether a request has the host and path of an address, and all of its query."""
    given = urlsplit(requested)
    wanted = urlsplit(address)
    has_query = set(parse_qsl(wanted.query)) <= set(parse_qsl(given.query))
    return has_query and (given.hostname, given.path) == (wanted.hostname, wanted.path)


class StandIn(http.server.BaseHTTPRequestHandler):
    def handle(self):
        if self.rfile.peek(1).startswith(b"\x05"):
            self.greet_as_socks()
        super().handle()

    def greet_as_socks(self):
        _, method_count = self.rfile.read(2)
        self.rfile.read(method_count)
        self.wfile.write(b"\x05\x00")
        *_, name_length = self.rfile.read(5)
        host = self.rfile.read(name_length + 2)[:-2].decode()
        self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
        self.answer_as(host)

    def do_CONNECT(self):
        self.send_response(200)
        self.end_headers()
        self.answer_as(self.path.partition(":")[0])
        self.close_connection = False

    def answer_as(self, host):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.server.authority.issue_cert(host).configure_cert(context)
        self.finish()
        self.request = context.wrap_socket(self.request, server_side=True)
        self.setup()

    def do_POST(self):
        requested = f"https://{self.headers['Host']}{self.path}"
        body = self.rfile.read(int(self.headers["Content-Length"]))
        try:
            [(pasted, shown)] = [(url, form) for url, at, form in PASTED if is_at(requested, at)]
            assert self.headers.get_content_type() == "application/json"
            self.server.shown[pasted] = shown(json.loads(body))
            status = 200
        except (AssertionError, KeyError, ValueError):
            status = 400
        self.send_response(status)
        self.send_header("Content-Length", "2")
        self.end_headers()
        self.wfile.write(b"ok")
        self.request.close()

    def log_message(self, *_):
        pass


@pytest.fixture
def services(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    (tmp_path / "sitecustomize.py").write_text(LOOPBACK_ONLY)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), StandIn) as server:
        server.shown = {}
        server.address = f"127.0.0.1:{server.server_port}"
        server.authority = trustme.CA()
        server.authority.cert_pem.write_to_path(tmp_path / "authority.pem")
        for name in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"):
            monkeypatch.setenv(name, str(tmp_path / "authority.pem"))
        monkeypatch.setenv("ALL_PROXY", f"http://{server.address}")
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("variable", "scheme"),
    [("https_proxy", "http"), ("ALL_PROXY", "http"), ("ALL_PROXY", "socks5h")],
)
def test_each_service_shows_the_message(services, monkeypatch, variable, scheme):
    monkeypatch.delenv("ALL_PROXY")
    monkeypatch.setenv(variable, f"{scheme}://{services.address}")
    urls = [url for url, _, _ in PASTED]
    assert answer("notify", *urls) == {"sent": len(urls)}
    assert [url for url in urls if TEXT not in services.shown[url]] == []


def test_a_webhook_that_the_service_refuses_is_not_called_sent(services):
    line = refusal("notify", DISCORD.replace("1234", "4321"))
    assert ("did not take the message" in line, "s3cret" in line) == (True, False)


@pytest.mark.parametrize("exceptions", ["127.0.0.1", "example.com, 127.0.0.0/8", "*"])
def test_no_proxy_is_heeded(services, receiver, monkeypatch, exceptions):
    with pytest.raises(sender.Refused, match="400"):
        sender.post(receiver.url, {"event": "proxied"})
    monkeypatch.setenv("no_proxy", exceptions)
    sender.post(receiver.url, {"event": "direct"})
    assert receiver.events == ["direct"]


@pytest.mark.usefixtures("services")
@pytest.mark.parametrize("url", [DISCORD, SLACK, CHAT, LOGIC, POWER, NTFY])
def test_a_pasted_webhook_names_the_extra_that_it_needs(monkeypatch, url):
    monkeypatch.setitem(sys.modules, "apprise", None)
    line = refusal("notify", url)
    assert ("pip install '.[notify]'" in line, "s3cret" in line) == (True, False)


@pytest.mark.usefixtures("services")
@pytest.mark.parametrize(
    "url", ["https://discord.com/channels/1/2", SLACK.rpartition("/")[0], LOGIC.partition("?")[0]]
)
def test_a_services_url_that_is_no_whole_webhook_is_refused_at_once(url):
    assert "is no webhook of" in refusal("notify", url)
