"""Cameras that are set up over HTTP, as the page does it."""

import json
import stat
from datetime import datetime, timedelta, timezone

import pytest
from filming import passing, write_video
from servers import Service, free_port, until
from visitors import on_disk

from edgeage import EdgeAgeError, Store
from edgeage.results import Span
from edgeage.service.allowed import allowed_source
from edgeage.service.saved import read_saved, saved_file

DOOR = {"door": [[0.5, 0], [0.5, 1]]}
TOML = """# My own words.
timezone = "Europe/Paris"
[setup]
folders = ["card"]
[[camera]]
name = "mine"
source = "card/clip.mp4"
lines = { gate = [[300, 0], [300, 240]] }  # measured
"""


def call(service, method, name=None, **body):
    return service.request("/v1/cameras" + (f"?name={name}" if name else ""), json.dumps(body), method=method)


def settled(service, name):
    def ended():
        cameras = {camera["name"]: camera for camera in service.request("/v1/cameras")[1]["cameras"]}
        return cameras[name]["state"] in ("finished", "failed") and cameras[name]

    return until(ended)


def frame(service, name):
    settled(service, name)
    return service.request(f"/v1/frame?name={name}")[1]["frame"]


@pytest.fixture
def card(tmp_path):
    (tmp_path / "card").mkdir()
    write_video(tmp_path / "card/clip.mp4", passing())
    return tmp_path / "card"


def test_changes_apply_at_once_and_survive_a_restart(tmp_path, card):
    write_video(card / "other.mp4", passing(1.5))
    write_video(card / "gone.mp4", passing(0.3))
    config = tmp_path / "edgeage.toml"
    with Service(tmp_path, TOML) as service:
        written = config.read_bytes()
        service.start(umask=0o022)
        assert call(service, "POST")[0] == 400
        for name in ("other", "gone"):
            assert service.request("/v1/cameras", json.dumps({"name": name, "source": f"{name}.mp4"}))[0] == 200
        assert "already" in service.request("/v1/cameras", '{"name": "mine ", "source": "other.mp4"}')[1]["error"]
        assert settled(service, "other")["start_time"] is None
        assert call(service, "PATCH", "other", lines=DOOR, start_time="2026-02-01T09:00")[0] == 200
        assert settled(service, "other")["start_time"] == "2026-02-01T09:00:00+01:00"
        report = service.request("/v1/report?source=other&line=door&format=csv")[1].splitlines()
        assert report[1].startswith("2026-02-01 09:00:00") and report[1].split(",")[4:6] == ["0", "1"]

        settled(service, "mine")
        assert "within the frame" in call(service, "PATCH", "mine", lines={"far": [[900, 0], [900, 50]]})[1]["error"]
        assert call(service, "PATCH", "mine", lines=DOOR, zones={"till": [[0, 0], [0.5, 0.5]]})[0] == 200
        assert config.read_bytes() == written
        assert stat.S_IMODE(saved_file(service.db).stat().st_mode) == 0o600
        assert frame(service, "mine")["picture"].startswith("data:image/jpeg") and b"JFIF" not in on_disk(tmp_path)

        service.kill()
        (card / "gone.mp4").unlink()
        service.start()
        assert frame(service, "mine")["lines"] == frame(service, "other")["lines"] == DOOR
        assert settled(service, "other")["visits"] == 1 and settled(service, "gone")["state"] == "failed"
        assert len(call(service, "DELETE", "gone")[1]["cameras"]) == 2

        service.kill()
        config.write_text(config.read_text().replace("300", "3000"))  # the later word, and a wrong one
        service.start()
        shown = frame(service, "mine")
        assert list(shown["lines"]) == ["gate"] and list(shown["zones"]) == ["till"]
        assert settled(service, "mine")["state"] == "failed"
        assert call(service, "PATCH", "mine", lines={})[0] == 200 and settled(service, "mine")["state"] == "finished"

        service.token = None
        assert {call(service, method, "mine")[0] for method in ("GET", "POST", "PATCH", "DELETE")} == {401}
        paths = "frame?name=mine", "sources", "report", "visits", "near?age=6", "defaults"
        assert {service.request(f"/v1/{path}")[0] for path in paths} == {401}
    assert "Traceback" not in service.log.read_text()


def test_a_camera_that_was_removed_is_no_longer_expected(tmp_path):
    now = datetime.now(timezone.utc)
    later = now + timedelta(hours=1), now + timedelta(hours=2)
    with Service(tmp_path) as service, Store(service.db) as store:
        store.add([], [Span("a", "door", *later)])
        new = {"name": "typo", "source": f"rtsp://127.0.0.1:{free_port()}/door"}
        assert service.start().request("/v1/cameras", json.dumps(new))[0] == 200
        until(lambda: store.count(since=later[0], until=later[1])[0].watched == 0.5)
        assert call(service, "DELETE", "typo") == (200, {"cameras": [], "setup": True})
        assert store.count(since=later[0], until=later[1])[0].watched == 1


def test_set_up_can_be_turned_off(tmp_path):
    with Service(tmp_path, "[setup]\nenabled = false") as service:
        assert service.start().request("/v1/cameras") == (200, {"cameras": [], "setup": False})
        assert call(service, "POST")[0] == service.request("/v1/frame?name=a")[0] == 403


@pytest.mark.parametrize(
    "source",
    ["0", "csi://0?size=1280x720", "/dev/video2", " RTSP://u:p w@127.0.0.1/a ", "rtsp://u:p@%23@[::1]:554/a?b=c"],
)
def test_a_camera_or_a_stream_is_allowed(source):
    assert allowed_source(source, []) == source.strip()


@pytest.mark.parametrize(
    "source",
    [
        "videotestsrc ! appsink",
        "rtsp://SECRET@127.0.0.1/a ! fakesink",
        "csi://0 ! fakesink",
        "file://{folder}/outside.mp4",
        "concat:{folder}/outside.mp4",
        "{folder}/outside.mp4",
        "../outside.mp4",
        "link.mp4",
        "../card2/a.mp4",
        "notes.txt",
        "../missing.mp4",
        "clip.mp4\0",
        "/dev/video0/../null",
        "",
        "a" * 2000,
    ],
    ids=lambda source: ascii(source[:30]),
)
def test_nothing_else_is(tmp_path, source):
    for name in ("outside.mp4", "card/clip.mp4", "card/notes.txt", "card2/a.mp4"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "card/link.mp4").symlink_to(tmp_path / "outside.mp4")
    with pytest.raises(EdgeAgeError, match="cannot be added here") as caught:
        allowed_source(source.format(folder=tmp_path), [tmp_path / "card"])
    assert "SECRET" not in str(caught.value)


def test_a_missing_file_is_called_that(tmp_path):
    with pytest.raises(EdgeAgeError, match="no such file in"):
        allowed_source("missing.mp4", [tmp_path])


@pytest.mark.parametrize("login", ["u:SECRET#1", "u:1#SECRET", "u:SECRET/1", "u:SECRET?", "u:1@SECRET/2", "u:[SECRET"])
def test_a_password_is_never_taken_for_the_host(login):
    with pytest.raises(EdgeAgeError, match="write # as %23") as caught:
        allowed_source(f"rtsp://{login}@127.0.0.1/door", [])
    assert "SECRET" not in str(caught.value)


def test_one_source_is_one_camera(tmp_path, card):
    (card / "link.mp4").symlink_to(card / "clip.mp4")
    address = f"127.0.0.1:{free_port()}/door"
    with Service(tmp_path, TOML) as service:

        def add(name, source):
            return service.request("/v1/cameras", json.dumps({"name": name, "source": source}))[1].get("error")

        service.start()
        assert "'mine' has that source" in add("again", "link.mp4")
        assert add("door", f"rtsp://a:b@{address}") is None
        assert "'door' has that source" in add("again", f"rtsp://c:d@{address}")
        assert add("yard", f"rtsp://a:b@{address}2") is None


def test_a_damaged_file_of_cameras_is_named_and_kept(tmp_path):
    (tmp_path / "a.json").write_text('{"sources": {"door": "rtsp://a:SECRET@b')
    with pytest.raises(EdgeAgeError, match=r"a\.json holds the cameras") as caught:
        read_saved(tmp_path / "a.json")
    assert "SECRET" not in str(caught.value)
