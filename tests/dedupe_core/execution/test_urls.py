"""Input from a web server on loopback, at URLs that carry secrets."""

import re
import threading
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

import pytest

import dupelab
from dedupe_core.errors import DupelabError
from dedupe_core.execution.urls import redact
from labels.study import Study
from tests.support.corpora import families
from tests.support.formats import save

pytest.importorskip("aiohttp")

SIGNED = "Expires=9&Key=a%2Fb%3D%3D&disposition=x%3B+n*%3D%27%27&bare&Signature=s3cret.csv"
LOGIN = "Basic " + b64encode(b"ann:s3cret@").decode()


@pytest.fixture
def site(tmp_path):
    """Under /open anybody may read; /signed needs the very query, /login the password; /hub redirects."""
    visits = count()
    for suffix in ("jsonl", "jsonl.gz", "parquet"):
        save(tmp_path / "site" / f"a.{suffix}", [{"text": text} for text in families(1, 30) * 2])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            door, name, query = re.fullmatch(r"/(\w+)/([^?]*)\??(.*)", self.path).groups()
            allowed = {"signed": query == SIGNED, "login": self.headers["Authorization"] == LOGIN}
            status = 302 if door == "hub" else 200 if allowed.get(door, True) else 403
            content = (tmp_path / "site" / name).read_bytes() if status == 200 else b""
            self.send_response(status)
            self.send_header("Location", f"/open/{name}?visit={next(visits)}")
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(content)

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


URLS = [
    "http://{}/open/a.jsonl?download=true&token=s3cret",
    "http://{}/hub/a.parquet?token=s3cret",
    f"http://{{}}/signed/a.jsonl.gz?{SIGNED}",
    "http://ann:s3cret%40@{}/login/a.jsonl",
]


@pytest.mark.parametrize("url", URLS)
def test_a_url_is_read_as_what_it_is_and_its_secrets_are_not_stored(site, tmp_path, url):
    name = re.search(r"a\.[\w.]+", url)[0]
    there = dupelab.run(url.format(site), out=tmp_path / "out")
    here = dupelab.run(tmp_path / "site" / name, out=tmp_path / "here")
    assert here.counts["removed"] >= 30 and there.table().equals(here.table())
    assert (there.folder / "kept" / name).read_bytes() == (here.folder / "kept" / name).read_bytes()
    config = {"stage": [{"method": "exact", "against": "reference"}]}
    checked = dupelab.find(tmp_path / "site" / name, config, out=tmp_path / "r", reference=url.format(site))
    assert checked.counts["removed"] == 60
    for record in (there, checked):
        assert not re.search("s3cret|ann:", (record.folder / "run.json").read_text())


def test_a_study_stores_no_secret(site, tmp_path):
    dupelab.scan(URLS[2].format(site), tmp_path / "study.duckdb")
    pool = Study(tmp_path / "study.duckdb").pool()
    assert list(pool.plan.inputs) == list(pool.facts.files) == [f"http://{site}/signed/a.jsonl.gz"]


def test_apply_says_when_it_lacks_the_secret(site, tmp_path):
    dupelab.find(URLS[0].format(site), out=tmp_path / "open")
    dupelab.apply(tmp_path / "open")
    assert (tmp_path / "open/kept/a.jsonl").exists()
    dupelab.find(URLS[2].format(site), out=tmp_path / "signed")
    with pytest.raises(DupelabError, match=r"without its query string.*`dupelab run`"):
        dupelab.apply(tmp_path / "signed")


def test_a_refusal_is_named_without_the_secret(site, tmp_path):
    with pytest.raises(DupelabError) as refusal:
        dupelab.run(f"http://ann:s3cret@{site}/signed/a.jsonl?Signature=s3cret", out=tmp_path / "out")
    assert (
        str(refusal.value)
        == f"http://{site}/signed/a.jsonl: cannot be read: the server answered 403 Forbidden."
    )


def test_urls_that_differ_only_in_their_queries_are_not_taken_for_one(site, tmp_path):
    with pytest.raises(DupelabError, match=r"both be named 'a\.jsonl'"):
        dupelab.run([f"http://{site}/open/a.jsonl?part={n}" for n in (1, 2)], out=tmp_path / "out")


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("https://token@host/a@b.jsonl?x=/y?z#part", "https://host/a@b.jsonl"),
        ("sftp://ann:p@ss@host:22/a.jsonl", "sftp://host:22/a.jsonl"),
        ("simplecache::https://host/a.jsonl?secret", "simplecache::https://host/a.jsonl"),
        ("az://box/a.jsonl?sv=1&sig=secret", "az://box/a.jsonl"),
        ("abfs://box@account/a.jsonl", "abfs://box@account/a.jsonl"),
        ("s3://bucket/part-?/year=2020/*", "s3://bucket/part-?/year=2020/*"),
        ("/data/a.jsonl?download=true", "/data/a.jsonl?download=true"),
    ],
)
def test_redact(given, shown):
    assert redact(given) == shown
