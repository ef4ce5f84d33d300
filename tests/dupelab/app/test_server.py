"""The guards, on loopback only: 127.0.0.2 plays the shared address."""

import http.client
import json
import socket
import tomllib
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest
from playwright.sync_api import expect
from streamlit.web.server.starlette.starlette_app_utils import create_signed_value

from dedupe_core.errors import DupelabError
from dupelab.app.main import serve
from dupelab.app.server import DEFAULT_PORTS, Launch, resolve_path
from dupelab.app.server.options import PRIVACY
from tests.support.browser import ROOT, free_port

SHARED = "127.0.0.2"
WEBSOCKET = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "MDEyMzQ1Njc4OWFiY2RlZg==",
}
# Runs inside the server: it notes and stops any attempt to reach beyond loopback.
WATCH = """
import sys

def watch(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        target = arguments[1][0] if event == "socket.connect" else arguments[0]
        if not str(target).startswith("127."):
            print("OUTSIDE", target, flush=True)
            raise OSError("blocked")

print("watching", flush=True)
sys.addaudithook(watch)
"""


@pytest.fixture
def start(start_app, tmp_path):
    """Start the app by `serve` or by `streamlit run`, as a first-time user in some other folder."""
    (tmp_path / "sitecustomize.py").write_text(WATCH)
    env = {"PYTHONPATH": f"{tmp_path}:{ROOT}", "HOME": str(tmp_path), "BROWSER": "true"}
    apps = []

    def start_by(way, host=None, **arguments):
        if host:
            try:
                free_port(host)
            except OSError:
                pytest.skip(f"This system has no loopback address {host}")
        if way == "serve":
            command = [
                ROOT / "tests/support/apps/launch_app.py",
                json.dumps({"host": host, "port": 0, **arguments}),
            ]
        else:
            command = ["-m", "streamlit", "run", ROOT / "app.py", "--server.port", free_port()]
            command += ["--server.address", host, "--server.headless", "true"] if host else []
            command += [] if host else ["--server.headless", "false"]
        apps.append(start_app(*command, env=env))
        return apps[-1]

    yield start_by
    for app in apps:
        assert "watching" in app.log.read_text() and "OUTSIDE" not in app.log.read_text()


def status(app, path="/", **headers):
    with closing(http.client.HTTPConnection(urlsplit(app.url).netloc, timeout=30)) as connection:
        connection.request("GET", path, headers=headers)
        return connection.getresponse().status


def websocket_status(app, **headers):
    return status(app, "/_stcore/stream", **WEBSOCKET, **headers)


@pytest.mark.parametrize("way", ["serve", "streamlit run"])
def test_private_by_default(start, way):
    app = start(way)
    sockets = psutil.Process(app.process.pid).net_connections()
    assert {held.laddr.ip for held in sockets if held.status == "LISTEN"} == {"127.0.0.1"}
    assert status(app) == status(app, Host="localhost:1") == 200
    assert websocket_status(app, Origin=app.url) == 101
    for host in ["rebound.test", "localhost.rebound.test", "rebound.test@localhost", SHARED, ""]:
        assert status(app, Host=host) == websocket_status(app, Host=host, Origin=f"http://{host}") == 403
    for origin in ["http://other.test", "http://127.0.0.1:1", "null"]:
        assert websocket_status(app, Origin=origin) == 403
    assert "mail" not in app.log.read_text().lower()


@pytest.mark.parametrize("way", ["serve", "streamlit run"])
def test_the_browser_reaches_nothing_else(start, new_visitor, way):
    visitor = new_visitor()
    page = visitor.open(start(way).url)
    expect(page.get_by_test_id("stElementContainer").first).to_be_attached()
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")
    expect(page.get_by_test_id("stApp")).to_have_css("color", "rgb(27, 34, 48)")
    expect(page.get_by_test_id("stException")).to_have_count(0)
    expect(page.get_by_text("Deploy")).to_have_count(0)
    assert visitor.outside_requests() == visitor.errors == []


@pytest.mark.parametrize("way", ["serve", "streamlit run"])
def test_a_shared_app_needs_its_token(start, way):
    app = start(way, SHARED)
    query = urlsplit(app.url).query
    for path in ["/", "/?token=", "/?token=%C3%A9", f"/?{query}x", "/_stcore/health", "/media/x.txt"]:
        assert status(app, path) == 401
    assert websocket_status(app) == 403
    assert status(app, f"/?{query}") == 303
    assert status(app, f"/?{query}", Host="rebound.test") == 403


def test_the_shared_link_opens_the_app(start, new_visitor):
    page = new_visitor().open(start("serve", SHARED, token="a token & more of it").url)
    expect(page.get_by_text("study=mine.duckdb shared=True user=None")).to_be_visible()
    assert "token" not in page.url
    assert "dupelab" not in page.evaluate("document.cookie")


def test_a_configured_login_stands_in_for_the_token(start, new_visitor, tmp_path):
    port, secret = free_port(), "a secret for this test only"
    origin = f"http://{SHARED}:{port}"
    (tmp_path / ".streamlit").mkdir()
    (tmp_path / ".streamlit/secrets.toml").write_text(
        f'[auth]\nredirect_uri = "{origin}/oauth2callback"\ncookie_secret = "{secret}"\n'
    )
    assert start("serve", SHARED, port=port).url == origin
    visitor = new_visitor()
    page = visitor.open(origin)
    expect(page.get_by_role("button", name="Log in")).to_be_visible()
    expect(page.get_by_text("study=")).to_have_count(0)
    # The cookie that Streamlit sets at the end of a login.
    identity = json.dumps({"origin": origin, "is_logged_in": True, "email": "one@example.org"})
    cookie = create_signed_value(secret, "_streamlit_user", identity).decode()
    visitor.context.add_cookies([{"name": "_streamlit_user", "value": cookie, "url": origin}])
    page.reload()
    expect(page.get_by_text("shared=True user=one@example.org")).to_be_visible()


def test_a_busy_default_port_is_passed_over(start):
    with ExitStack() as held:
        with suppress(OSError):  # Busy already serves as well.
            held.enter_context(socket.create_server(("127.0.0.1", DEFAULT_PORTS[0])))
        app = start("serve", port=None)
    assert urlsplit(app.url).port != DEFAULT_PORTS[0]
    assert status(app) == 200


def test_bad_arguments_are_named(tmp_path):
    study = tmp_path / "study.duckdb"
    with socket.create_server(("127.0.0.1", 0)) as occupant, pytest.raises(DupelabError, match="is in use"):
        serve(study, port=occupant.getsockname()[1])
    with pytest.raises(DupelabError, match="port 70000"):
        serve(study, port=70000)
    with pytest.raises(DupelabError, match="corpus folder"):
        serve(study, port=0, corpus_folder=tmp_path / "missing")
    with pytest.raises(DupelabError, match="at least 16"):
        serve(study, port=0, host="127.0.0.1", token="short")


def test_the_config_file_agrees_with_the_options():
    sections = tomllib.loads((ROOT / ".streamlit/config.toml").read_text())
    written = {
        f"{section}.{name}": value for section in sections for name, value in sections[section].items()
    }
    assert written.pop("server.address") == "127.0.0.1"
    assert written.items() <= PRIVACY.items()


@pytest.fixture
def shared(tmp_path):
    corpus = tmp_path.resolve() / "corpus"
    for folder in ["corpus/clean", "corpus/leaky/deep", "corpus/indirect", "corpus-private"]:
        (tmp_path / folder).mkdir(parents=True)
    (corpus / "out").symlink_to(tmp_path / "corpus-private")
    (corpus / "leaky/deep/a.jsonl").symlink_to(tmp_path / "corpus-private/a.jsonl")
    (corpus / "indirect/via").symlink_to(corpus / "leaky")
    (corpus / "clean/loop").symlink_to(corpus / "clean")
    return Launch(Path("study.duckdb"), shared=True, corpus_folder=corpus)


@pytest.mark.parametrize(
    "typed",
    [
        *["..", "../corpus-private", "/", "clean/../../x", "out", "out/new.jsonl", "out/../x"],
        *["leaky", "leaky/deep/a.jsonl", "indirect", "*/a.jsonl", "[o]ut", "../*", "", "a\0"],
        *["file:///x", "s3://bucket/x", "zip::clean"],
    ],
)
def test_a_shared_app_refuses_what_leads_outside(shared, typed):
    with pytest.raises(DupelabError):
        resolve_path(typed, shared)


def test_paths_that_are_allowed(shared):
    clean = shared.corpus_folder / "clean"
    assert resolve_path(" clean ", shared) == resolve_path(str(clean), shared) == str(clean)
    assert resolve_path("clean/loop/new", shared) == str(clean / "new")
    with pytest.raises(DupelabError, match="without a corpus folder"):
        resolve_path("clean", Launch(shared.study, shared=True))
    assert resolve_path("s3://bucket/x", Launch(shared.study)) == "s3://bucket/x"
    assert resolve_path("~/*.jsonl", Launch(shared.study)) == str(Path.home() / "*.jsonl")
