import http.client
import json
import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from serving import TOKEN, serving
from voices import voice

from supervox import Gallery
from supervox.service.limits import Limits

LIMITS = Limits(upload_mb=1, seconds=10, files=2, queue=1)


@pytest.fixture(scope="module")
def gallery(tmp_path_factory, calibrated):
    gallery = Gallery(tmp_path_factory.mktemp("service") / "gallery.db", model=calibrated)
    gallery.enroll("ann", voice(0, seconds=8))
    return gallery


@pytest.fixture(scope="module")
def client(gallery):
    with serving(gallery, limits=LIMITS, jobs=1, hosts=["voices.test"]) as client:
        yield client


def verify(client, audio, name="ann", **fields):
    return client.post("/verify", data={"name": name, **fields}, files={"file": audio})


def headers_only(client, length, **headers):
    """The reply to a request whose body is never sent."""
    with closing(http.client.HTTPConnection(client.base_url.netloc.decode(), timeout=20)) as link:
        form = {"Content-Type": "multipart/form-data; boundary=x", "Content-Length": str(length)}
        link.request("POST", "/verify", None, form | {"Authorization": f"Bearer {TOKEN}"} | headers)
        return link.getresponse().status


def test_replies_are_the_library_s(client, gallery):
    reply = verify(client, voice(0, 1)).json()
    assert reply["accepted"] and reply["model"]["calibrated"]
    assert reply["llr"] == pytest.approx(gallery.verify("ann", voice(0, 1)).llr, abs=1e-4)
    segments = gallery.analyse(voice(0, 1)).segments
    assert reply["recordings"][0]["segments"] == [list(pair) for pair in segments]
    assert not verify(client, voice(0, 1), threshold=50).json()["accepted"]
    assert client.post("/identify", files={"file": voice(0, 1)}).json()["speaker"] == "ann"
    assert client.post("/identify", files={"file": voice(1, 1)}).json()["speaker"] is None
    reply = client.post("/compare", files={"first": voice(0), "second": voice(1)}).json()
    assert reply["llr"] == pytest.approx(gallery.model.compare(voice(0), voice(1)).llr, abs=1e-4)


@pytest.mark.parametrize("name", ["<b>x</b>", 'O\'Neil "Jr"', "../a/b\\c?d#e%2F+&", "Zoë 李"])
def test_odd_names(client, name):
    files = [("files", (name, voice(1, take))) for take in (0, 2)]
    assert client.post("/enroll", data={"name": name}, files=files).json()["added"] == 2
    assert name in [each["name"] for each in client.get("/speakers").json()["speakers"]]
    assert verify(client, voice(1, 1), name).json()["accepted"]
    assert client.delete("/speakers", params={"name": name}).json() == {"forgotten": name}
    assert verify(client, voice(1, 1), name).status_code == 404


def test_refusals(client, gallery):
    def enroll(*audio, **fields):
        files = [("files", each) for each in audio]
        return client.post("/enroll", data={"name": "cy", **fields}, files=files)

    for reply, status, words in (
        (verify(client, ("notes.txt", b"not audio")), 422, "notes.txt"),
        (verify(client, b""), 422, "empty"),
        (verify(client, voice(0), "bob"), 404, "the gallery: 'bob'"),
        (verify(client, voice(0), threshold="nan"), 422, "finite"),
        (verify(client, voice(0), treshold=9), 422, "treshold"),
        (verify(client, voice(0, seconds=11)), 413, "10 seconds"),
        (client.post("/verify", data={"name": "ann", "file": str(gallery.path)}), 422, "file"),
        (enroll(voice(0), voice(0, 1), voice(0, 2)), 413, "2 files"),
        (enroll(voice(0, seconds=8), voice(1, 1)), 409, "clearly not"),
    ):
        assert reply.status_code == status and words in reply.json()["detail"]
    assert enroll(voice(0, seconds=8), voice(1, 1), force="true").json()["added"] == 2
    gallery.forget("cy")
    assert list(gallery.path.parent.iterdir()) == [gallery.path]


def test_every_operation_needs_the_token(client):
    for path, methods in client.get("/openapi.json").json()["paths"].items():
        for method in methods:
            for wrong in "", TOKEN, f"Bearer {TOKEN}x", f"Basic {TOKEN}", "Bearer é":
                reply = client.request(method, path, headers={"Authorization": wrong.encode()})
                assert reply.status_code == (200 if path == "/health" else 401)


def test_other_pages_cannot_drive_it(client):
    for host, status in {"other.test": 403, "voices.test:80": 200, "localhost": 200}.items():
        assert client.get("/speakers", headers={"Host": host}).status_code == status
    own = str(client.base_url)
    for origin, status in {"http://other.test": 403, "null": 403, own + "0": 403, own: 200}.items():
        reply = client.get("/speakers", headers={"Origin": origin})
        assert reply.status_code == status
        assert not {"access-control-allow-origin", "set-cookie"} & set(reply.headers)
    assert "frame-ancestors 'none'" in client.get("/").headers["content-security-policy"]


def test_limits_are_judged_before_the_body(client):
    assert headers_only(client, 1_000_001) == 413
    assert headers_only(client, 1000, Authorization="") == 401
    start = b'--x\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n'
    form = {"Content-Type": "multipart/form-data; boundary=x"}
    unstated = iter([start, *[bytes(100_000)] * 11])
    assert client.post("/identify", content=unstated, headers=form).status_code == 413


def test_a_stalled_upload_gives_up_its_place(gallery):
    with serving(gallery, limits=Limits(queue=0, upload_seconds=0.05), jobs=1) as client:
        assert [headers_only(client, 1000), headers_only(client, 1000)] == [408, 408]


def test_scoring_blocks_nothing_and_a_full_queue_says_so(client, gallery, monkeypatch):
    release, analyse = threading.Event(), gallery.analyse
    monkeypatch.setattr(gallery, "analyse", lambda *a, **k: release.wait(30) and analyse(*a, **k))
    statuses, refused = [], threading.Event()

    def ask():
        statuses.append(verify(client, voice(0, 1)).status_code)
        refused.set()

    with ThreadPoolExecutor(3) as pool:
        for _ in range(3):  # one is scored, one waits, and only the third can return
            pool.submit(ask)
        refused.wait(30)
        during = headers_only(client, 1000), *map(client.get, ["/health", "/speakers", "/"])
        release.set()
    assert during[0] == 429 and all(reply.is_success for reply in during[1:])
    assert statuses == [429, 200, 200]


def test_the_page_and_the_manual_need_nothing_outside(client):
    manual = client.get("/docs").text
    assert all(path in manual for path in client.get("/openapi.json").json()["paths"])
    for page in manual, client.get("/").text:
        for link in re.findall(r'(?:href|src)="([^"#]+)"', page):
            assert "//" not in link and client.get(link).is_success


def test_schemathesis_finds_no_server_error(client):
    schema = schemathesis.openapi.from_dict(client.get("/openapi.json").json())
    statuses = set()
    for operation in schema.get_all_operations():

        @settings(max_examples=8, suppress_health_check=list(HealthCheck))
        @given(case=operation.ok().as_strategy())
        def ask(case):
            reply = case.call_and_validate(
                base_url=str(client.base_url),
                headers={"Authorization": f"Bearer {TOKEN}"},
                checks=[schemathesis.checks.not_a_server_error],
            )
            statuses.add(reply.status_code)

        ask()
    assert {200, 422} <= statuses and 401 not in statuses


def test_the_command(gallery, cli, client):
    options = ["serve", "--gallery", gallery.path]
    status, _, error = cli(*options, "--port", client.base_url.port)
    assert status == 2 and "another --host or --port" in error
    assert cli(*options, "--port", 0, "--token", "")[0] == 2

    command = [sys.executable, "-m", "supervox", *options, "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            lines = iter(process.stdout.readline, b"}\n")
            shown = json.loads(b"".join(line or pytest.fail("it ended") for line in lines) + b"}")
            assert shown["url"].startswith("http://127.0.0.1:") and len(shown["token"]) >= 32
            headers = {"Authorization": f"Bearer {shown['token']}"}
            with httpx.Client(base_url=shown["url"], headers=headers, trust_env=False) as own:
                own.timeout = 60
                assert verify(own, voice(0, 1)).json()["accepted"]
        finally:
            process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.stderr.read()
