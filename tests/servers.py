"""Real servers on loopback, which tests start, stall and kill."""

import getpass
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import pytest
from filming import bust, showing
from PIL import Image

PASSWORD = "s3cr3t-pa55"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def until(holds, seconds=40):
    deadline = time.monotonic() + seconds
    while not (found := holds()):
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.03)
    return found


def listens(port):
    with socket.socket() as probe:
        return not probe.connect_ex(("127.0.0.1", port))


class Server:
    def __init__(self, port, *command, log=None):
        self.port = port
        self._command = list(map(str, command))
        self._log = log
        self.process = None

    def start(self, **options):
        with open(self._log or "/dev/null", "a") as log:  # noqa: PTH123
            self.process = subprocess.Popen(self._command, stdout=log, stderr=log, **options)
        until(lambda: listens(self.port) or self.process.poll() is not None)
        assert self.process.poll() is None, self._log and self._log.read_text()
        return self

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()


def swaying():
    """RGB frames of one person who shifts from side to side, which can be shown in a loop."""
    image = bust()
    return [showing((image, 200 + 40 * np.sin(angle)))[..., ::-1] for angle in np.linspace(0, 2 * np.pi, 40, False)]


def rtsp_camera(folder, frames=None):
    """Shows one person, for ever."""
    check = "import gi; gi.require_version('GstRtspServer', '1.0')"
    if subprocess.run(["/usr/bin/python3", "-c", check], capture_output=True).returncode:
        pytest.skip("needs Debian's gir1.2-gst-rtsp-server-1.0, python3-gi and gstreamer1.0-plugins-good")
    for number, frame in enumerate(frames or swaying()):
        Image.fromarray(frame).save(folder / f"view{number}.jpg")
    port = free_port()
    script = Path(__file__).with_name("rtsp_server.py")
    server = Server(port, "/usr/bin/python3", script, port, folder / "view%d.jpg", PASSWORD)
    server.url = f"rtsp://user:{PASSWORD}@127.0.0.1:{port}/door"
    return server


class Service(Server):
    """edgeage serve, in its own folder."""

    def __init__(self, folder, toml="", token=None):
        folder.mkdir(exist_ok=True)
        (folder / "edgeage.toml").write_text('db = "visits.db"\n' + toml)
        port = free_port()
        self.db = folder / "visits.db"
        self.token = token
        self._makes_its_token = token is None and "token" not in toml
        self.log = folder / "log"
        super().__init__(
            port,
            sys.executable,
            "-m",
            "edgeage",
            "serve",
            "--config",
            folder / "edgeage.toml",
            "--port",
            port,
            log=self.log,
        )

    def start(self, **options):
        super().start(**options)
        if self._makes_its_token:
            made = self.db.with_suffix(".token")
            self.token = until(lambda: made.exists() and made.read_text().strip())
        return self

    def request(self, path, body=None, method=None, **headers):
        """The status, and the answer."""
        given = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=30)) as connection:
            named = {name.replace("_", "-"): value for name, value in headers.items()}
            connection.request(method or ("GET" if body is None else "POST"), path, body, given | named)
            response = connection.getresponse()
            content = response.read()
        return response.status, json.loads(content) if "json" in response.headers["content-type"] else content.decode()


def broker(folder, *settings):
    """It keeps nothing when it is killed."""
    program = shutil.which("mosquitto", path=os.environ["PATH"] + ":/usr/sbin")
    if not program:
        pytest.skip("needs mosquitto")
    port = free_port()
    lines = settings or ["allow_anonymous true"]
    (folder / "mosquitto.conf").write_text(
        "\n".join([f"listener {port} 127.0.0.1", f"user {getpass.getuser()}", *lines, ""])
    )
    return Server(port, program, "-c", folder / "mosquitto.conf", log=folder / "mosquitto.log")
