"""Hardware decoding and GStreamer. The real GStreamer runs, with software inside a Jetson's two elements."""

import gc
import itertools
import json
import logging
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import av
import numpy as np
import pytest
from click.testing import CliRunner
from filming import BLANK, bust, passing, showing, write_video
from outage import stall_stop_and_return
from servers import PASSWORD, Service, rtsp_camera, until

from edgeage import EdgeAgeError
from edgeage.cli import main
from edgeage.media import video
from edgeage.media.decoders import choice, ffmpeg
from edgeage.media.decoders.jetson import _Converter
from edgeage.media.frame import DecoderError
from edgeage.media.gstreamer import AppPipeline, load_gstreamer
from edgeage.media.sources import parse_source

FORMATS = {
    "h264.mp4": {"movflags": "faststart"},
    "h264.ts": {},
    "full range.mp4": {"pixels": "yuvj420p"},
    "h265.mkv": {"codec": "libx265"},
    "h265.ts": {"codec": "libx265"},
    "vp9.webm": {"codec": "libvpx-vp9"},
    "mjpeg.avi": {"codec": "mjpeg", "pixels": "yuvj420p"},
}


@pytest.fixture(scope="session")
def gstreamer():
    pytest.importorskip("gi", reason="needs PyGObject, and GStreamer's base, good, bad, ugly and libav plugins")
    return load_gstreamer()


@pytest.fixture(scope="session")
def plugins(gstreamer, tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugins")
    flags = subprocess.run(["pkg-config", "--cflags", "--libs", "gstreamer-1.0"], capture_output=True, text=True)
    if flags.returncode:
        pytest.skip("needs libgstreamer1.0-dev")
    source = Path(__file__).parent / "simulated/nvidia_plugins.c"
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", folder / "libgstsimulated.so", *flags.stdout.split()])
    assert gstreamer.Registry.get().scan_path(str(folder))
    return folder


@pytest.fixture
def jetson(plugins, monkeypatch):
    monkeypatch.setattr(choice, "is_jetson", lambda: True)


@pytest.fixture
def conversions(jetson, monkeypatch):
    """Grows by one for each frame that goes through nvvidconv."""
    calls, convert = [], _Converter.convert
    monkeypatch.setattr(_Converter, "convert", lambda *arguments: calls.append(1) or convert(*arguments))
    return calls


def read(source):
    with closing(video.open_video(parse_source(source))) as opened:
        return opened.decoder, [(frame.t, frame.pixels()) for frame in opened.frames()]


def assert_as_in_software(path, decoder="nvv4l2decoder", exact=True):
    used, frames = read(path)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EDGEAGE_DECODER", "software")
        software, wanted = read(path)
    assert (used.name, software) == (decoder, ("software", "EDGEAGE_DECODER is software.")), used.reason
    assert [t for t, _ in frames] == [t for t, _ in wanted]
    for (_, pixels), (_, wanted_pixels) in zip(frames, wanted, strict=True):
        assert np.abs(pixels.astype(int) - wanted_pixels).mean() <= (0 if exact else 1)
    return used, frames


def remux(source, target, shift=0):
    with av.open(source) as reader, av.open(target, "w") as writer:
        stream = writer.add_stream_from_template(reader.streams.video[0])
        for packet in reader.demux():
            if packet.size:
                ticks = round(shift / packet.time_base)
                packet.pts, packet.dts, packet.stream = packet.pts + ticks, packet.dts + ticks, stream
                writer.mux(packet)
    return target


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_gives_ffmpegs_frames_and_times(jetson, tmp_path, name):
    # H.264, H.265 and VP9 define every pixel, and JPEG does not.
    _, frames = assert_as_in_software(
        write_video(tmp_path / name, passing(), **FORMATS[name]), exact="mjpeg" not in name
    )
    assert len(frames) == 20


def test_an_odd_size(jetson, tmp_path):
    assert_as_in_software(
        write_video(tmp_path / "odd.webm", [frame[:237, :633] for frame in passing()], codec="libvpx-vp9")
    )


def test_a_converter_that_changes_the_range_of_colours_is_allowed_for(jetson, tmp_path, monkeypatch):
    monkeypatch.setenv("SIMULATED_DECODER", "bt601")
    dark = [frame // 3 for frame in passing()]
    path = write_video(tmp_path / "full range.mp4", dark, pixels="yuvj420p")
    used, frames = read(path)
    assert used.name == "nvv4l2decoder" and np.abs(frames[0][1].astype(int) - dark[0]).mean() < 2.5


def lose_frames(monkeypatch, lost):
    """From now on the decoder takes every packet, and loses the frames whose numbers are in `lost`."""
    poll, numbers = AppPipeline.poll, itertools.count()

    def faulty(pipeline, seconds):
        sample = poll(pipeline, seconds)
        decodes = any(child.get_factory().get_name() == "nvv4l2decoder" for child in pipeline._pipeline.children)
        return None if sample and decodes and next(numbers) in lost else sample

    monkeypatch.setattr(AppPipeline, "poll", faulty)


@pytest.mark.parametrize(("lost", "cause"), [(range(10, 60), "never came"), (range(10, 30), "damaged")])
def test_frames_that_the_decoder_loses_are_reported(jetson, tmp_path, monkeypatch, lost, cause):
    with closing(video.open_video(parse_source(write_video(tmp_path / "clip.mp4", passing(6))))) as opened:
        lose_frames(monkeypatch, lost)
        with pytest.raises(EdgeAgeError, match=cause):
            list(opened.frames())


def test_closing_frees_the_pipelines_at_once(jetson, tmp_path):
    path = write_video(tmp_path / "clip.mp4", [BLANK] * 2)
    read(path)
    gc.disable()
    try:
        before = len(os.listdir("/proc/self/fd"))  # noqa: PTH208
        for _ in range(10):
            read(path)
        assert len(os.listdir("/proc/self/fd")) <= before + 4  # noqa: PTH208
    finally:
        gc.enable()


def test_uneven_times_with_b_frames(jetson, tmp_path):
    times = np.random.default_rng(0).choice([0.02, 0.04, 0.3], 20).cumsum().tolist()
    _, frames = assert_as_in_software(write_video(tmp_path / "uneven.mp4", passing(), times=times))
    assert [t for t, _ in frames] == pytest.approx(np.subtract(times, times[0]), abs=1e-3)


def test_joined_recordings_whose_clock_goes_back_and_whose_size_changes(jetson, tmp_path):
    first = write_video(tmp_path / "a.ts", passing(3))
    second = write_video(tmp_path / "b.ts", [frame[::2, ::2] for frame in passing(3)])
    (tmp_path / "joined.ts").write_bytes(first.read_bytes() + second.read_bytes())
    with closing(video.open_video(parse_source(tmp_path / "joined.ts"))) as opened:
        frames = opened.frames()
        seen = [(frame.t, frame.pixels().shape) for _, frame in zip(range(60), frames, strict=False)]
    assert [t for t, _ in seen] == pytest.approx(np.arange(60) / 10, abs=1e-3)
    assert [shape for _, shape in seen] == [(240, 640, 3)] * 30 + [(120, 320, 3)] * 30


def test_a_file_that_was_cut_between_key_frames(jetson, tmp_path):
    cut = remux(write_video(tmp_path / "whole.mp4", passing(3)), tmp_path / "cut.mp4", shift=-1.2)
    assert len(assert_as_in_software(cut)[1]) == 18


@pytest.mark.parametrize("rotation", [90, 180, 270])
def test_display_rotation_and_stretched_pixels(jetson, tmp_path, rotation):
    upright = showing((bust(), 100))
    stored = np.rot90(upright, -rotation // 90)[:, ::2]
    path = write_video(tmp_path / "turned.mp4", [stored] * 3, rotation=rotation, stretch=2)
    _, frames = assert_as_in_software(path, exact=False)  # stretching heeds where the colour samples lie
    assert np.abs(frames[0][1].astype(int) - upright).mean() < 4


def test_a_file_cut_short_gives_its_visits_and_then_an_error(jetson, estimator, tmp_path):
    path = write_video(tmp_path / "cut.mp4", passing() + [BLANK] * 40 + passing(), movflags="faststart")
    path.write_bytes(path.read_bytes()[: int(0.9 * path.stat().st_size)])
    visits, watch = [], estimator.watch(path, fps=10)
    with pytest.raises(EdgeAgeError, match="cut short"):
        visits.extend(watch)
    assert watch.health.decoder.name == "nvv4l2decoder" and visits[0].end == pytest.approx(1.9, abs=0.11)


def test_only_tracked_frames_are_converted(conversions, estimator, tmp_path):
    watch = estimator.watch(write_video(tmp_path / "fast.mp4", passing(2, 30), fps=30), fps=5)
    assert len(list(watch)) == 1 and watch.health.frames == 10
    assert 10 < len(conversions) <= 13  # with the trial's two, and the last one that was in hand


def test_frames_that_a_caller_keeps_give_their_surfaces_back(conversions, tmp_path):
    path = write_video(tmp_path / "clip.mp4", passing())
    with closing(video.open_video(parse_source(path))) as opened:
        kept = list(opened.frames())
        assert len(conversions) >= len(kept) - 4
    assert all(np.array_equal(frame.pixels(), pixels) for frame, (_, pixels) in zip(kept, read(path)[1], strict=True))


@pytest.mark.parametrize(("fault", "cause"), [("busy", "v4l2-nvdec"), ("silent", "No frame"), ("blank", "differs")])
def test_a_decoder_that_fails_its_trial_is_named_and_no_frame_is_lost(
    jetson, tmp_path, monkeypatch, caplog, fault, cause
):
    monkeypatch.setattr(video, "TIMEOUT_SECONDS", 1.0)
    monkeypatch.setenv("SIMULATED_DECODER", fault)
    path = write_video(tmp_path / "clip.mp4", [255 - frame // 2 for frame in passing()])
    used, frames = assert_as_in_software(path, "software")
    assert cause in used.reason and used.reason in caplog.text and len(frames) == 20


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("a.gif", {"codec": "gif", "pixels": "rgb8"}, "is gif"),
        *((name, {}, "B-frames") for name in ("a.avi", "a.mpg", "a.asf")),
    ],
)
def test_what_the_hardware_cannot_take_goes_to_the_cpu_with_the_reason(jetson, tmp_path, name, options, cause):
    used, _ = assert_as_in_software(write_video(tmp_path / name, passing(), **options), "software")
    assert cause in used.reason


@pytest.fixture(params=["h264", "mjpeg"])
def camera(request, gstreamer, tmp_path, monkeypatch):
    monkeypatch.setenv("RTSP_CODEC", request.param)
    monkeypatch.setattr(video, "TIMEOUT_SECONDS", 3.0)
    with rtsp_camera(tmp_path) as server:
        yield server.start()


def test_rtsp_stalls_stops_and_returns_on_the_hardware(jetson, estimator, camera, caplog):
    caplog.set_level(logging.INFO)
    watch = estimator.watch(camera.url)
    first, second = stall_stop_and_return(watch, camera).visits
    assert first.end + 3 < second.start
    assert watch.health.decoder.name == "nvv4l2decoder" and PASSWORD not in caplog.text


@pytest.mark.parametrize("camera", ["h264"], indirect=True)
@pytest.mark.parametrize("fault", ["decoder", "converter"])
def test_a_camera_reconnects_when_the_hardware_fails(jetson, estimator, camera, monkeypatch, fault):
    def refuse(*_):
        raise DecoderError("It failed.")

    watch = estimator.watch(camera.url)
    with ThreadPoolExecutor() as pool:
        running, health = pool.submit(list, watch), watch.health
        try:
            until(lambda: health.frames > 3)
            with monkeypatch.context() as patch:
                if fault == "decoder":
                    lose_frames(patch, range(10**6))
                else:
                    patch.setattr(AppPipeline, "push_sample", refuse)
                assert "broke off in the decoder" in until(lambda: health.problem or running.done())
            frames = health.frames
            until(lambda: health.frames > frames + 3)
        finally:
            watch.stop()
        assert running.result() and health.reconnections == 1


def test_the_trial_does_not_wait_for_ever_for_a_key_frame():
    stream, read = object(), []
    never_key = (time.sleep(0.01) or SimpleNamespace(stream=stream, size=1, is_keyframe=False) for _ in range(900))
    with pytest.raises(DecoderError, match="No key frame"):
        choice._read_trial(stream, never_key, read, 0.1)
    assert len(read) <= 11


def test_a_users_pipeline_without_times(gstreamer, tmp_path):
    path = write_video(tmp_path / "clip.mjpeg", [BLANK] * 3, codec="mjpeg", pixels="yuvj420p")
    _, frames = read(f"filesrc location={path} ! jpegparse ! jpegdec ! videoconvert ! appsink")
    assert len(frames) == 3 and 0 == frames[0][0] < frames[1][0] < frames[2][0] < 3


def test_no_part_of_a_password_is_in_a_pipelines_error(gstreamer):
    with pytest.raises(EdgeAgeError) as caught:
        read("rtspsrc location=rtsp://user:one SECRET@127.0.0.1/door ! decodebin ! appsink")
    assert "SECRET" not in str(caught.value)


@pytest.mark.parametrize("camera", ["h264"], indirect=True)
def test_a_users_pipeline_stalls_stops_and_returns(estimator, camera, caplog):
    caplog.set_level(logging.INFO)
    source = f"rtspsrc location={camera.url} protocols=tcp latency=0"
    watch = estimator.watch(f"{source} ! decodebin ! videoconvert ! appsink")
    first, second = stall_stop_and_return(watch, camera).visits
    assert first.end + 3 < second.start
    assert watch.health.decoder.name == "pipeline" and PASSWORD not in caplog.text


@pytest.mark.parametrize("pixels", ["BGR", "BGRx", "GRAY8"])
def test_a_users_pipeline_on_a_file(gstreamer, tmp_path, pixels):
    grey = [np.repeat(frame[:, :634, 1:2], 3, 2) for frame in passing()]  # rows of 634 pixels need padding
    path = write_video(tmp_path / "clip.mp4", grey)
    _, frames = read(f"filesrc location={path} ! decodebin ! videoconvert ! video/x-raw,format={pixels} ! appsink")
    assert [t for t, _ in frames] == pytest.approx(np.arange(20) / 10)
    assert all(np.abs(got.astype(int) - wanted).mean() < 4 for (_, got), wanted in zip(frames, grey, strict=True))


@pytest.mark.parametrize(
    ("pipeline", "cause"),
    [
        ("videotestsrc ! nosuchelement ! appsink", "nosuchelement"),
        ("videotestsrc ! fakesink", "no appsink"),
        ("videotestsrc ! video/x-raw,format=I420 ! appsink", "BGR"),
        ("filesrc location=/absent.mp4 ! decodebin ! appsink", "not found"),
        ("videotestsrc is-live=true ! valve drop=true ! appsink", "No frame came"),
    ],
)
def test_a_wrong_pipeline_says_why(gstreamer, monkeypatch, pipeline, cause):
    monkeypatch.setattr(video, "TIMEOUT_SECONDS", 0.5)
    with pytest.raises(EdgeAgeError, match=f"cannot be opened.*{cause}"):
        read(pipeline)


def test_a_title_that_is_not_utf_8(tmp_path):
    path = write_video(tmp_path / "clip.mkv", [BLANK] * 2)
    path.write_bytes(path.read_bytes().replace(b"Lavf", "Tür!".encode("latin-1")))
    assert len(read(path)[1]) == 2


def doctors_decoder():
    return json.loads(CliRunner().invoke(main, ["doctor", "--json"]).stdout)["system"]["video decoder"]


def test_doctor_names_a_jetsons_decoder(jetson):
    assert doctors_decoder().startswith("nvv4l2decoder: This is a Jetson")


def test_a_jetson_without_the_bindings_is_told_how_to_get_them(python):
    script = """
        import sys
        from edgeage.media.decoders import choice
        sys.modules["gi"] = None
        choice.is_jetson = lambda: True
        print(*choice.machine_decoder())
        """
    assert python(script).stdout.startswith("software GStreamer's Python bindings are missing. Run `sudo apt install")


def test_cpp_exceptions_still_work_beside_gstreamer(gstreamer, python):
    script = """
        from edgeage.media.gstreamer import load_gstreamer
        load_gstreamer()
        from matplotlib import ft2font
        print(hasattr(ft2font, "absent"))  # which it answers by throwing
        """
    assert python(script).stdout == "False\n"


def test_a_wrong_setting_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGEAGE_DECODER", "gpu")
    with pytest.raises(EdgeAgeError, match="expected auto or software"):
        read(write_video(tmp_path / "clip.mp4", [BLANK]))


def test_the_services_health_names_each_cameras_decoder(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGEAGE_DECODER", "software")
    path = write_video(tmp_path / "clip.mp4", passing())
    with Service(tmp_path, f'[[camera]]\nname = "door"\nsource = "{path}"').start() as service:
        decoder = until(lambda: service.request("/healthz")[1]["cameras"][0]["decoder"])
    assert decoder == {"name": "software", "reason": "EDGEAGE_DECODER is software."}


@pytest.fixture
def desktop_gpu(monkeypatch):
    if "cuda" not in ffmpeg.hwdevices_available():
        pytest.skip("this build of PyAV has no NVDEC")
    monkeypatch.setattr(choice, "is_jetson", lambda: False)
    monkeypatch.setattr(ffmpeg, "driver_version", lambda: 13000)


@pytest.mark.parametrize("name", ["h264.mp4", "h265.ts", "mjpeg.avi"])
def test_nvdec_with_the_cpu_in_its_place(desktop_gpu, tmp_path, monkeypatch, name):
    monkeypatch.setattr(ffmpeg, "HWAccel", lambda *_, **__: None)
    assert_as_in_software(write_video(tmp_path / name, passing(), **FORMATS[name]), "nvdec")
    assert doctors_decoder().startswith("nvdec: ")


def test_nvdec_that_cannot_start_is_named(desktop_gpu, tmp_path):
    if Path("/dev/nvidiactl").exists():
        pytest.skip("needs a machine with no GPU")
    used, _ = assert_as_in_software(write_video(tmp_path / "clip.mp4", passing()), "software")
    assert used.reason.startswith("nvdec failed")


@pytest.fixture
def usb_camera(tmp_path, monkeypatch):
    """What FFmpeg is asked for, and the formats that the camera has."""
    path = write_video(tmp_path / "camera.avi", [BLANK], codec="mjpeg", pixels="yuvj420p")
    asked, formats, real_open = [], ["mjpeg", "yuyv422"], av.open

    def open_camera(address, format, container_options, **_):
        asked.append((address, format, container_options))
        if container_options.get("input_format", formats[0]) not in formats:
            raise av.ArgumentError(22, "Invalid argument")
        return real_open(path)

    monkeypatch.setattr(av, "open", open_camera)
    return asked, formats


@pytest.mark.parametrize(
    ("source", "size", "fps", "pixels"),
    [
        (7, "1280x720", "30", "mjpeg"),
        ("7?size=1920X1080&fps=15", "1920x1080", "15", "mjpeg"),
        ("/dev/video7?format=YUYV", "1280x720", "30", "yuyv422"),
    ],
)
def test_a_usb_camera_is_asked_for_a_mode(usb_camera, source, size, fps, pixels):
    asked, _ = usb_camera
    read(source)
    assert asked == [("/dev/video7", "v4l2", {"video_size": size, "framerate": fps, "input_format": pixels})]
    assert "?" not in parse_source(source).name


def test_a_usb_camera_without_mjpeg(usb_camera):
    asked, formats = usb_camera
    formats.remove("mjpeg")
    read(7)
    assert asked[-1][2] == {"video_size": "1280x720", "framerate": "30"}
    with pytest.raises(EdgeAgeError, match="camera 7 has no format mjpeg"):
        read("7?format=mjpeg")


def test_a_csi_camera_is_asked_for_a_mode():
    source = parse_source("csi://1?size=1920x1080&fps=60")
    assert source.name == "csi://1" and "sensor-id=1 " in source.address
    assert "width=1920,height=1080,framerate=60/1" in source.address


@pytest.mark.parametrize("source", ["0?size=big", "0?fps=0", "0?rate=5", "0?fps", "csi://0?format=mjpeg"])
def test_a_wrong_camera_mode_is_refused(source):
    with pytest.raises(EdgeAgeError, match="expected"):
        parse_source(source)
