"""A shared app in a real browser: the whole job on uploads over TLS, and logging in."""

import datetime
import ipaddress
import json
import ssl
import urllib.request
from urllib.error import HTTPError, URLError

import pyarrow.parquet as pq
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from playwright.sync_api import expect

from dedupe_core.errors import DupelabError
from dupelab.app import server
from labels.study import Study
from tests.support.app_driver import (
    download,
    fill,
    go,
    label_by_keys,
    press,
    sample_rows,
    scan,
    serve,
    settle,
    tile,
    upload,
    write_corpus,
)
from tests.support.browser import free_port, wait_until_saved
from tests.support.openid import CLIENT_ID, CLIENT_SECRET, EMAIL, openid_provider


def make_certificate(folder):
    """Write a self-signed certificate for 127.0.0.1 and its key, and name both in Streamlit's options."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, hour = x509.Name.from_rfc4514_string("CN=dupelab tests"), datetime.timedelta(hours=1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, now - hour, now + hour)
    certificate = certificate.add_extension(address, critical=False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    (folder / "certificate.pem").write_bytes(certificate.public_bytes(pem))
    (folder / "key.pem").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    (folder / ".streamlit").mkdir()
    (folder / ".streamlit/config.toml").write_text(
        '[server]\nsslCertFile = "certificate.pem"\nsslKeyFile = "key.pem"\n'
    )
    return folder / "certificate.pem"


def test_the_whole_job_on_uploads_over_tls(start_app, new_visitor, tmp_path):
    trusting = ssl.create_default_context(cafile=make_certificate(tmp_path))
    app = serve(start_app, "--host", "127.0.0.1")
    origin = app.url.partition("?")[0]
    assert origin.startswith("https://127.0.0.1:")
    direct = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=trusting)
    )
    with pytest.raises(HTTPError, match="401"):
        direct.open(origin)
    with pytest.raises((URLError, ConnectionError)):
        direct.open(origin.replace("https", "http"))

    visitor = new_visitor(ignore_https_errors=True)
    page = visitor.open(app.url)
    rows = sample_rows()[:100]
    upload(page, write_corpus(tmp_path / "mine.jsonl", [*rows, rows[0] | {"id": "copy"}]))
    expect(page.get_by_role("radio", name="Files on this machine")).to_have_count(0)
    assert [each["secure"] for each in visitor.context.cookies() if "dupelab" in each["name"]] == [True]
    press(page, "Scan")
    expect(tile(page, "Documents")).to_have_text("101", timeout=60_000)

    press(page, "Start labelling")
    fill(page, "Reviewer", "guest")
    label_by_keys(page, "115")
    wait_until_saved(page)

    go(page, "Approve")
    for confirmation in page.get_by_text("Yes, remove that much").all():
        confirmation.click()
    press(settle(page), "Approve")
    press(page, "Run it here")
    press(page, "Start the run")
    expect(tile(page, "Documents read")).to_have_text("101")
    kept = [json.loads(line) for line in download(page, "Kept documents").read_text().splitlines()]
    removed = pq.read_table(download(page, "Removals"))["id"].to_pylist()
    assert "copy" in removed
    assert kept == [row for row in rows if row["id"] not in removed]
    assert visitor.outside_requests() == visitor.errors == []


def test_logging_in_names_the_reviewer(start_app, new_visitor, tmp_path):
    scan(tmp_path, write_corpus(tmp_path / "corpus.jsonl", sample_rows()[:100]))
    port = free_port()
    with openid_provider() as metadata:
        (tmp_path / ".streamlit").mkdir()
        (tmp_path / ".streamlit/secrets.toml").write_text(
            f'[auth]\nredirect_uri = "http://127.0.0.1:{port}/oauth2callback"\n'
            f'cookie_secret = "{"a secret for this test only " * 2}"\nserver_metadata_url = "{metadata}"\n'
            f'client_id = "{CLIENT_ID}"\nclient_secret = "{CLIENT_SECRET}"\n'
        )
        app = start_app("-m", "dupelab", "app", "--port", port, "--no-browser", "--host", "127.0.0.1")
        visitor = new_visitor()
        page = visitor.open(f"{app.url}/?reviewer=somebody+else")
        for answer in ("Deny", "Allow"):
            expect(page.get_by_text("Log in to open this study")).to_be_visible()
            expect(page.locator(".tiles")).to_have_count(0)
            page.get_by_role("button", name="Log in").click()
            page.get_by_role("link", name=answer).click()
        expect(tile(page, "Documents")).to_have_text("100")

    page.goto(f"{app.url}/label?reviewer=somebody+else")
    label_by_keys(page, "1")
    wait_until_saved(page)
    assert list(Study(tmp_path / "study.duckdb").log()["reviewer"]) == [EMAIL]
    assert visitor.outside_requests() == visitor.errors == []


def test_a_login_without_its_extra_is_refused_at_the_start(monkeypatch, tmp_path):
    monkeypatch.setattr(server, "get_origin_from_redirect_uri", lambda: "http://127.0.0.1")
    monkeypatch.setattr(server, "is_authlib_installed", lambda: False)
    with pytest.raises(DupelabError, match="`login` extra"):
        server.serve(tmp_path / "study.duckdb", main=print, port=0, host="127.0.0.1")
