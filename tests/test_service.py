import io
import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest
from filming import passing, write_video
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families
from servers import PASSWORD, Service, rtsp_camera, until
from visitors import visitors

from edgeage import EdgeAgeError, Store
from edgeage.cli.common import sample_portrait
from edgeage.service.config import read_config

PHOTO = sample_portrait().read_bytes()
TOKEN = "a-long-enough-token"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("service"), 'timezone = "Europe/Paris"\n[http]\nmax_body_mb = 1') as server:
        with Store(server.db) as store:
            store.add(visitors(300))
        yield server.start()


def test_estimate(service, estimator):
    expected = 200, {"faces": [face.to_dict() for face in estimator.estimate(PHOTO)]}
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda _: service.request("/v1/estimate", PHOTO), range(40))) == [expected] * 40
    assert service.request("/v1/estimate", iter([PHOTO[:999], PHOTO[999:]])) == expected


def test_search_and_count(service):
    with Store(service.db) as store:
        matches = store.search((65, 101), 3, source="shop")
        rows = store.count("day", groups=[0, 18, 101], line="door", direction="in", tz="Europe/Paris")
    assert service.request("/v1/search?age=65+&top=3&source=shop") == (200, {"matches": [m.to_dict() for m in matches]})
    answer = service.request("/v1/count?by=day&groups=0-17,18+&line=door&direction=in&zone=")
    assert answer == (200, {"rows": [row.to_dict() for row in rows]})
    assert service.request("/v1/count?since=2026-10-24T00:00+02:00") == service.request("/v1/count?since=2026-10-24")


def huge_png():
    file = io.BytesIO()
    Image.new("1", (9000, 9000)).save(file, "PNG")
    return file.getvalue()


@pytest.mark.parametrize(
    ("path", "body", "headers", "status", "cause"),
    [
        ("/v1/estimate", b"", {}, 400, "empty"),
        ("/v1/estimate", b"/etc/hostname", {}, 400, "not an image"),
        ("/v1/estimate", PHOTO[:9000], {}, 400, "truncated"),
        ("/v1/estimate", huge_png(), {}, 400, "64 megapixels"),
        ("/v1/estimate", PHOTO, {"Content_Type": "multipart/form-data"}, 415, "--data-binary"),
        ("/v1/estimate", b"", {"Content_Length": "5000000000"}, 413, "max_body_mb"),
        ("/v1/estimate", [bytes(500_001)] * 2, {}, 413, "max_body_mb"),
        ("/v1/estimate?min_face=2", PHOTO, {}, 400, "min_face"),
        ("/v1/search", None, {}, 400, "30-39"),
        ("/v1/search?age=6&top=1e9", None, {}, 400, "top"),
        ("/v1/count?lien=door", None, {}, 400, "'lien'"),
        ("/v1/count?tz=../x", None, {}, 400, "zone"),
        ("/v1/count?by=week", None, {}, 400, "hour"),
        ("/v2", None, {}, 404, "Not Found"),
        ("/v1/count", None, {"Host": "other.example"}, 403, "localhost"),
        ("/v1/estimate", PHOTO, {"Origin": "http://other.example"}, 403, "other sites"),
        ("/metrics", None, {"Sec_Fetch_Site": "same-site"}, 403, "other sites"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(service, path, body, headers, status, cause):
    got, answer = service.request(path, body, **headers)
    assert got == status and cause in answer["error"]


def test_overload_is_refused_and_passes(service):
    with ExitStack() as stack:
        for _ in range(32):
            link = stack.enter_context(socket.create_connection(("127.0.0.1", service.port)))
            link.sendall(b"POST /v1/estimate HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n")
        until(lambda: service.request("/v1/estimate", b"x")[0] == 503)
        assert service.request("/healthz")[0] == 200
    until(lambda: service.request("/v1/estimate", PHOTO)[0] == 200)
    assert "Traceback" not in service.log.read_text()


def test_a_token_guards_all_but_the_page(tmp_path):
    with Service(tmp_path, f'[http]\ntoken = "{TOKEN}"') as service:
        service.start()
        for token in (None, "wrong", "é"):
            service.token = token
            assert [service.request(path)[0] for path in ("/v1/count", "/v1/names", "/metrics", "/")] == [401] * 3 + [
                200
            ]
            assert service.request("/healthz") == (200, {"status": "ok"})
        service.token = TOKEN
        assert service.request("/v1/count", Host="jetson.example")[0] == 200 and TOKEN not in service.log.read_text()


def test_cameras_through_loss_and_a_restart(tmp_path):
    write_video(tmp_path / "clip.mp4", passing())
    with (
        rtsp_camera(tmp_path) as camera,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd,
        ExitStack() as stack,
    ):
        systemd.bind("")
        systemd.settimeout(30)
        address = "@" + systemd.getsockname()[1:].decode()
        toml = f'[[camera]]\nsource = "{camera.url}"\n[[camera]]\nname = "film"\nsource = "clip.mp4"\n'
        service = stack.enter_context(Service(tmp_path, toml))
        service.start(env={**os.environ, "NOTIFY_SOCKET": address, "WATCHDOG_USEC": "300000"})
        assert [systemd.recv(99) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]

        def states():
            health = service.request("/healthz")[1]
            return [health["status"], *(one["state"] for one in health["cameras"])]

        until(lambda: states() == ["degraded", "down", "finished"])
        camera.start()
        until(lambda: states() == ["ok", "watching", "finished"])
        until(lambda: service.request("/healthz")[1]["cameras"][0]["frames"] > 8)
        for status in service.request("/healthz")[1]["cameras"]:
            line = "{} uses the {name} decoder: {reason}".format(status["name"], **status["decoder"])
            assert service.log.read_text().count(line) == 1
        metrics = service.request("/metrics")[1]
        families = {family.name: family.samples for family in text_string_to_metric_families(metrics)}
        assert [sample.value for sample in families["edgeage_camera_up"]] == [1, 0] and families[
            "edgeage_http_requests"
        ]
        service.process.send_signal(signal.SIGTERM)
        assert service.process.wait(20) == 0
        camera.kill()
        service.start()
        until(lambda: states()[2] == "finished")
        rows = service.request("/v1/count?by=source")[1]["rows"]
        assert [row["counts"]["by_face"] for row in rows] == [1, 1]
        assert PASSWORD not in repr([rows, metrics, service.request("/healthz")]) + service.log.read_text()


def test_it_works_with_no_configuration(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    config = read_config(None)
    assert (config.db, config.http.host, config.cameras, config.mqtt) == (
        tmp_path / "edgeage/visits.db",
        "127.0.0.1",
        [],
        None,
    )
    with pytest.raises(EdgeAgeError, match="EDGEAGE_TOKEN"):
        read_config(None, host="0.0.0.0")
    monkeypatch.setenv("EDGEAGE_TOKEN", TOKEN)
    assert read_config(None, host="0.0.0.0").http.token == TOKEN


def test_a_file_as_windows_saves_it(tmp_path):
    (tmp_path / "a.toml").write_bytes('\ufeffDB = "v.db"\r\nRetention-Days = 3\r\n[HTTP]\r\nPort = 9\r\n'.encode())
    config = read_config(tmp_path / "a.toml")
    assert (config.db, config.retention_days, config.http.port) == (tmp_path / "v.db", 3, 9)


def test_the_documented_configuration(tmp_path):
    page = (Path(__file__).parents[1] / "docs/serve.md").read_text()
    (tmp_path / "a.toml").write_text(page.split("```toml")[1].split("```")[0])
    assert read_config(tmp_path / "a.toml").cameras[0].stream.lines


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("port = 80", r"port is unknown.*\[http\]"),
        ("[[cameras]]", "Did you mean camera"),
        ("[camera]\nsource = 0", r"camera is a table; expected a \[\[camera\]\]"),
        ('[http]\nport = "80"', "http.port is '80'; expected a whole number"),
        ("[http]\nport = true", "http.port"),
        ('[http]\nhost = "0.0.0.0"', "http.token"),
        ('[http]\ntoken = "SECRET"', "http.token is wrong; expected 16"),
        ("[[camera]]\nsource = 0\n[[camera]]\nname = 'a'", r"camera\[2\].source is missing"),
        ("[[camera]]\nsource = 0\n[[camera]]\nsource = 0", "camera.name"),
        ("[[camera]]\nsource = 0\nlines = { door = [1, 2] }", r"camera\[1\].lines: The line 'door'"),
        ("[[camera]]\nsource = ['rtsp://a:SECRET@b']", "source is a list"),
        ('[mqtt]\nhost = "mqtt://a:SECRET@b"', "mqtt.host is wrong"),
        ('[mqtt]\nhost = "a"\nrole = "hub"', '"central"'),
        ('[mqtt]\nhost = "a"\ntopic = "a/#"', "mqtt.topic"),
        ('timezone = "Paris"', "timezone: .*Europe/Paris"),
        ("[estimator]\ndevice = 'gpu'", 'estimator.device .*"cpu"'),
        ("[estimator]\nface = 'lit'", "estimator.face: .*multifeature-lite"),
        ("[estimator]\npeople = 'gaitset'", "estimator.people: .*person-detector"),
        ("[[camera]]\nsource = 'admin:SECRET@cam/1'", "source is 'cam/1', which is no file"),
        ("db = visits.db", "line 1"),
        ("retention_days = nan", "retention_days is nan; expected a number"),
        ("[http]\nport = 1\nPort = 2", "http.port is given twice"),
        ("[[camera]]\nsource = true", "source is wrong; expected a camera's number"),
        ("[[camera]]\nsource = 0\nfps = true", r"camera\[1\].fps is True; expected 1 or more"),
        ("[[camera]]\nsource = 0\nfps = 'rtsp://a:SECRET@b'", "fps is wrong"),
        ("[[camera]]\nsource = 0\nzones = { a = 'rtsp://a:SECRET@b' }", "zones is a table"),
        ("[[camera]]\nsource = 0\nstart_time = 2027-01-31T09:00:00", r"start_time is .*\+01:00"),
        ('[mqtt]\nhost = "a"\nusername = "b"\npassword = ["SECRET"]', "mqtt.password is a list"),
        ('[mqtt]\nhost = "a"\npassword = "SECRET"', "mqtt.username"),
    ],
)
def test_a_wrong_configuration_names_its_key(tmp_path, toml, message):
    (tmp_path / "a.toml").write_text(toml)
    with pytest.raises(EdgeAgeError, match=f"a.toml: .*{message}") as caught:
        read_config(tmp_path / "a.toml")
    assert "SECRET" not in str(caught.value)
