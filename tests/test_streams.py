import json
import logging
import signal
import subprocess
import sys
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime, timezone
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import cycle

import av
import pytest
from filming import bust, passing, write_video
from outage import stall_stop_and_return
from PIL import Image
from servers import PASSWORD, rtsp_camera, swaying, until

from edgeage import EdgeAgeError, Store
from edgeage.media import video
from edgeage.media.sources import parse_source


@pytest.fixture
def camera(tmp_path):
    with rtsp_camera(tmp_path) as server:
        yield server.start()


def test_a_stream_that_stalls_stops_and_returns(estimator, camera, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(video, "TIMEOUT_SECONDS", 2.0)
    caplog.set_level(logging.INFO)
    with Store(tmp_path / "v.db") as store:
        watch = estimator.watch(camera.url, store=store)
        health = watch.health
        outage = stall_stop_and_return(watch, camera, noticed=lambda: "refused" in health.problem and len(store) == 1)
        assert list(store) == outage.visits
        gap = store.count("hour", since=outage.start + (outage.end - outage.start) / 4, until=outage.end)
        assert {(row.counts, row.watched) for row in gap} == {(None, 0)}
    waits = [record.args[1] for record in caplog.records if record.levelname == "WARNING"]
    assert waits[:2] == [0.5, 1]
    assert PASSWORD not in caplog.text + repr([outage, vars(health)]) + (tmp_path / "v.db").read_text("latin-1")


def test_a_slow_consumer_sees_the_present(estimator, camera):
    watch = estimator.watch(camera.url, fps=30)
    delays = []
    began = time.monotonic()

    def dawdle(frame, _people):
        delays.append(time.monotonic() - began - frame.t)
        time.sleep(0.4)
        if len(delays) == 6:
            watch.stop()

    watch.on_frame = dawdle
    assert len(list(watch)) == 1 and watch.health.dropped > 15 and max(delays[1:]) < 1


def test_a_refused_password_is_not_repeated(estimator, camera):
    wrong = camera.url.replace(PASSWORD, "wr0ng-pa55")
    with pytest.raises(EdgeAgeError, match=r"127\.0\.0\.1.*401") as caught:
        estimator.watch(wrong)
    assert "wr0ng" not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    "source",
    [
        "RTSP:/admin:SECRET@cam/1",
        "admin:SECRET@cam/1",
        "http://cam/video?user=admin&pwd=SECRET&channel=1",
        "http://cam/video?loginuse=a&loginpas=SECRET",
        "http://cam/video?u=a&p=SECRET",
        "rtsp://cam/user=admin_password=SECRET_channel=1",
        "rtspsrc location=rtsp://admin:SECRET@cam/1 ! decodebin ! appsink",
        "rtspsrc location=rtsp://cam/1 user-pw='a SECRET' ! decodebin ! appsink",
    ],
)
def test_names_hold_no_password(source):
    parsed = parse_source(source)
    assert ("cam/" in parsed.name or parsed.kind == "pipeline") and "SECRET" not in parsed.name + repr(parsed)


@pytest.mark.parametrize(
    "source", ["rtsp://cam/password=a_b_channel={}_stream=0", "rtsp://cam/{}@door", "http://cam/?channel={}"]
)
def test_names_still_tell_cameras_apart(source):
    assert parse_source(source.format(1)).name != parse_source(source.format(2)).name


@pytest.fixture
def web(tmp_path):
    """Serves files, and at /camera one person as MJPEG, at 8 frames a second with no times."""
    parts = []
    for frame in swaying():
        Image.fromarray(frame).save(tmp_path / "view.jpg")
        parts.append(b"--next\r\nContent-Type: image/jpeg\r\n\r\n" + (tmp_path / "view.jpg").read_bytes() + b"\r\n")

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            if self.path != "/camera":
                return super().do_GET()
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=next\r\n\r\n")
            with suppress(OSError):
                for part in cycle(parts):
                    self.wfile.write(part)
                    time.sleep(1 / 8)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_camera_without_times_of_its_own(estimator, web):
    watch = estimator.watch(f"{web}/camera")
    watch.on_frame = lambda frame, _: frame.t > 6 and watch.stop()
    (visit,) = watch
    assert visit.end - visit.start > 5


def test_recordings_whose_urls_differ_only_in_the_query(estimator, web, tmp_path):
    with Store(tmp_path / "v.db") as store:
        for name in ("hopper", "collins", "collins"):
            write_video(tmp_path / "get.mkv", passing(image=bust(name)))
            list(estimator.watch(f"{web}/get.mkv?file={name}", store=store))
        assert len(store) == 2


def test_equal_bytes_at_two_urls_are_two_recordings(estimator, web, tmp_path):
    write_video(tmp_path / "play.mkv", passing())
    with Store(tmp_path / "v.db") as store:
        for start in ("0900", "1000", "0900"):
            list(estimator.watch(f"{web}/play.mkv?start={start}", store=store))
        assert len(store) == 2


def test_a_start_time_on_a_live_stream_is_refused(estimator, web):
    with pytest.raises(EdgeAgeError, match=r"is live.*start_time"):
        estimator.watch(f"{web}/camera", start_time=datetime.now(timezone.utc))


def test_live_hls_in_segments_of_four_seconds_says_so(estimator, web, tmp_path):
    with av.open(str(tmp_path / "all.m3u8"), "w", options={"hls_time": "4", "hls_list_size": "0"}) as container:
        stream = container.add_stream("libx264", 5, {"g": "20", "sc_threshold": "0", "preset": "ultrafast"})
        stream.codec_context.height, stream.codec_context.width = 240, 640
        for frame in swaying() * 5:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame.copy(), "rgb24")))
        container.mux(stream.encode())
    lines = (tmp_path / "all.m3u8").read_text().splitlines()
    began = time.monotonic()

    def published():
        segments = min(2 + int((time.monotonic() - began) / 4), 10)
        (tmp_path / "next.m3u8").write_text("\n".join([*lines[: 4 + 2 * segments], ""]))
        return (tmp_path / "next.m3u8").replace(tmp_path / "live.m3u8")

    published()
    watch = estimator.watch(f"{web}/live.m3u8")
    with ThreadPoolExecutor() as pool:
        pool.submit(list, watch)
        try:
            assert until(lambda: published() and watch.health.warnings).keys() == {"few_frames"}
        finally:
            watch.stop()


def test_a_recording_at_a_url_that_comes_late(estimator, web, tmp_path):
    with ThreadPoolExecutor() as pool:
        watch = estimator.watch(f"{web}/a.mkv", retry=True)
        running = pool.submit(list, watch)
        assert "404" in until(lambda: watch.health.problem)
        write_video(tmp_path / "b.mkv", passing()).rename(tmp_path / "a.mkv")
        assert len(running.result(30)) == 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_closes_open_visits(camera, tmp_path, number):
    command = [sys.executable, "-m", "edgeage", "watch", camera.url, "--json", "--db", tmp_path / "v.db"]
    with Store(tmp_path / "v.db") as store, subprocess.Popen(command, stdout=-1, stderr=-1, text=True) as child:
        until(lambda: store.count("hour"))
        time.sleep(1.5)
        child.send_signal(number)
        out, errors = child.communicate(timeout=20)
        assert child.returncode == 0 and PASSWORD not in out + errors
        assert [visit.to_dict() for visit in store] == [json.loads(out)]
