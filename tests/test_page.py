"""The web page, in Chromium."""

import functools
import http.server
import re
import signal
import threading
import time
from datetime import datetime, timedelta, timezone

import pytest
from browsing import NARROW, WIDE, chromium
from click.testing import CliRunner
from filming import passing, write_video
from selenium.webdriver import Keys
from servers import PASSWORD, Service, free_port, rtsp_camera, until
from visitors import START, visitors

from edgeage import Store
from edgeage.cli import main
from edgeage.cli.common import sample_portrait
from edgeage.results import Span

MARKUP = "<img src=x onerror=document.title=1>"
TOKEN = "a-long-enough-token"
HOUR = timedelta(hours=1)
SATURDAY = "range=dates&from=2026-10-24&to=2026-10-24"


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """Nothing was watched on Saturday from 8 to 11, in Paris."""
    folder = tmp_path_factory.mktemp("page")
    write_video(folder / "clip.mp4", passing())
    (folder / "broken.mp4").write_text("no video")
    toml = f"""timezone = "Europe/Paris"
        [[camera]]\nname = "{MARKUP}"\nsource = "clip.mp4"
        [[camera]]\nsource = "broken.mp4"
        [[camera]]\nname = "hall"\nsource = "rtsp://127.0.0.1:{free_port()}/hall"
        """
    with Service(folder, toml) as server, Store(server.db) as store:
        spans = [
            Span(f"{name}{first}", name, START + first * HOUR, START + end * HOUR)
            for name in ("hall", "shop")
            for first, end in ((0, 30), (33, 96))
        ]
        store.add([visit for visit in visitors(1500) if not 29.99 < visit.start / 3600 < 33], spans)
        yield server.start()


@pytest.mark.parametrize("width", [WIDE, NARROW])
def test_a_report(browser, service, tmp_path, width):
    browser.open(service, SATURDAY, width)
    browser.wait_for("#counts", "Sat 24 Oct 2026, 00:00 to Sun 25 Oct 2026, 00:00. Times are Europe/Paris")
    assert service.token not in browser.driver.current_url
    assert "88% watched (21 h)" in browser.text("#counts") and "Aged by face" in browser.text("#remarks")
    assert "1 visit without a time" in until(lambda: browser.driver.refresh() or browser.one("#remarks").text)
    titles, total, bounds, *rows = browser.table("#figures")
    assert titles[:4] == ["Start", "watched", "visits", "children\n(0-12)"] and bounds[0] == "90% range"
    assert rows[8] == ["08:00", "not watched, 3 periods in a row"] and rows[9][0] == "11:00"
    for column in range(2, len(titles)):
        assert sum(float(row[column]) for row in rows if len(row) > 2) == pytest.approx(float(total[column]))

    browser.select("#place", "Line door")
    browser.wait_for("#remarks", "crossings")
    browser.driver.refresh()
    browser.wait_for("#remarks", "crossings")
    assert browser.table("#figures")[0][2:4] == ["in", "out"] and "people" not in browser.text("#reports")
    assert browser.fits(width) and not browser.errors()
    browser.driver.save_screenshot(str(tmp_path / "report.png"))
    browser.driver.back()
    browser.wait_for("#figures", "visits")
    loaded = browser.driver.execute_script("return performance.getEntriesByType('resource').map((entry) => entry.name)")
    assert loaded and all(address.startswith(f"http://127.0.0.1:{service.port}/") for address in loaded)


def test_a_download_is_the_commands_file(browser, service, tmp_path):
    browser.open(service, f"{SATURDAY}&by=15min&groups=young=0-17,old=18%2B")
    browser.driver.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(tmp_path)})
    options = "--tz Europe/Paris --since 2026-10-24 --until 2026-10-24 --by 15min --groups young=0-17,old=18+".split()
    for kind, further in (("counts", []), ("visits", ["--visits"])):
        browser.press(f"{kind.title()} as CSV")
        CliRunner().invoke(main, ["report", "--db", service.db, "--out", tmp_path / f"{kind}.csv", *options, *further])
        downloaded = tmp_path / f"{kind}_2026-10-24.csv"
        until(lambda: downloaded.exists() and downloaded.stat().st_size)  # noqa: B023
        assert downloaded.read_bytes() == (tmp_path / f"{kind}.csv").read_bytes()
    browser.press("Counts as XLSX")
    until((tmp_path / "counts_2026-10-24.xlsx").exists)


def test_a_download_and_a_search_go_by_the_dates_in_sight(browser, service, tmp_path):
    browser.open(service, SATURDAY)
    browser.driver.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(tmp_path)})
    browser.wait_for("#counts", "Sat 24 Oct")

    def set_date(field, date):
        browser.driver.execute_script("arguments[0].value = arguments[1]", browser.one(field), date)

    set_date("#from", "2026-10-25")
    browser.press("Counts as CSV")
    assert browser.one("#to").get_property("validationMessage") == "The last day is before the first."
    set_date("#to", "2026-10-25")
    browser.press("Counts as CSV")
    browser.wait_for("#downloaded", "counts_2026-10-25.csv")
    browser.wait_for("#counts", "Sun 25 Oct 2026, 00:00 to")
    starts = [row[0] for row in browser.table("#figures")]
    assert starts[4:8] == ["01:00", "02:00 (UTC+02:00)", "02:00 (UTC+01:00)", "03:00"]

    set_date("#from", "2026-10-26")
    set_date("#to", "2026-10-26")
    browser.type("#age", "6\n")
    browser.wait_for("#matches", "Mon 26 Oct")
    set_date("#from", "2026-10-27")  # wrong, but about to be hidden
    browser.select("#range", "All time")
    browser.press("Counts as CSV")
    browser.wait_for("#downloaded", "counts.csv")


def test_a_half_typed_field_is_neither_sent_nor_lost(browser, service):
    browser.open(service, SATURDAY)
    browser.wait_for("#figures", "children")
    browser.type("#groups", "kids=0-")
    browser.select("#by", "Day")  # which refreshes as the timer does
    until(lambda: len(browser.table("#figures")) == 4)
    assert browser.one("#groups").get_property("value") == "kids=0-" and "groups" not in browser.driver.current_url
    browser.one("#groups").send_keys("\n")
    browser.wait_for("#counts", "expected")
    browser.one("#groups").send_keys("12\n")
    browser.wait_for("#figures", "kids\n(0-12)")


def test_a_search_means_about_that_age(browser, service):
    browser.open(service, SATURDAY)
    browser.type("#age", "6\n")
    browser.wait_for("#matches", "aged 4-8")
    _, *rows = browser.table("#matches")
    assert rows and all(int(row[0][:-1]) >= 10 and "(90%: " in row[1] and "24 Oct" in row[3] for row in rows)
    browser.type("#age", "99-100\n")
    browser.wait_for("#matches", "No visit in this period and place is likely to be aged 99+")
    browser.open(service, f"{SATURDAY}&source=hall&place=zone:till&age=40")
    browser.wait_for("#matches", "aged 34-46")
    _, *rows = browser.table("#matches")
    by_gait = [row for row in rows if row[2] == "gait"]
    assert by_gait == rows[-len(by_gait) :]
    assert all(row[0] == "cannot tell" and re.fullmatch(r"13\+ \(\d\d% likely\)", row[1]) for row in by_gait)


def test_the_cameras_and_their_troubles(browser, service, tmp_path):
    browser.open(service, "view=cameras", NARROW)
    browser.wait_for("#cameras", f"{MARKUP} finished, 1 visit stored")
    browser.wait_for("#cameras", "refused")
    shown = browser.text("#cameras")
    stored = service.request("/v1/count?source=hall")[1]["rows"][0]["counts"]
    assert f"hall down, {sum(stored['by_cue'].values()) + stored['unknown']} visits stored" in shown
    assert "broken.mp4 failed" in shown and "does not say when it was filmed" in shown
    assert "{name}: {reason}".format(**service.request("/healthz")[1]["cameras"][0]["decoder"]) in shown
    browser.press("Set up")
    browser.wait_for("#advice", "px wide")
    assert browser.one("#dating") and not browser.all("img:not(#frame)") and browser.text("#status") == "degraded"
    assert browser.fits(NARROW) and not browser.errors()
    browser.driver.save_screenshot(str(tmp_path / "cameras.png"))


def test_a_photo_never_has_the_last_ones_result(browser, service, tmp_path):
    browser.open(service, "view=photo", NARROW)
    browser.one("#photo").send_keys(str(sample_portrait()))
    until(lambda: len(browser.all("#faces rect")) == 101)
    assert "90%: " in browser.text("#faces") and browser.fits(NARROW)
    browser.driver.save_screenshot(str(tmp_path / "photo.png"))
    (tmp_path / "notes.jpg").write_text("no picture")
    service.process.send_signal(signal.SIGSTOP)
    try:
        browser.one("#photo").send_keys(str(tmp_path / "notes.jpg"))
        browser.wait_for("#faces", "Looking at notes.jpg")
        assert not browser.all("#faces rect")
    finally:
        service.process.send_signal(signal.SIGCONT)
    browser.wait_for("#faces", "not an image")


def test_another_site_cannot_read_it(browser, service, tmp_path):
    (tmp_path / "index.html").write_text("<p>Another site</p>")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as other:
        threading.Thread(target=other.serve_forever).start()
        try:
            browser.driver.get(f"http://localhost:{other.server_port}/")
        finally:
            other.shutdown()
    script = "fetch(arguments[0]).then((answer) => answer.text(), () => 'refused').then(arguments[1])"
    assert browser.driver.execute_async_script(script, f"http://127.0.0.1:{service.port}/v1/count") == "refused"
    assert 'path="/v1/count",status="403"' in service.request("/metrics")[1]


def test_a_wrong_token_a_lost_service_and_a_changed_token(browser, tmp_path):
    with Service(tmp_path, f'[http]\ntoken = "{TOKEN}"') as service:
        browser.open(service.start())
        browser.type("#token", "wrong\u2019\n")
        browser.wait_for("#login", "not the token")
        browser.type("#token", TOKEN + "\n")
        browser.wait_for("#welcome", "Add a camera")
        service.kill()
        browser.wait_for("#trouble", "cannot be reached")
        config = tmp_path / "edgeage.toml"
        config.write_text(config.read_text().replace(TOKEN, TOKEN + "2"))
        service.start()
        browser.wait_for("#login", "token has changed")
        assert not browser.text("#trouble") and not browser.text("#main")
        browser.type("#token", TOKEN + "2\n")
        browser.wait_for("#welcome", "Add a camera")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A camera, and a service that does not know it yet. It is about noon there."""
    folder = tmp_path_factory.mktemp("site")
    toml = f'timezone = "Etc/GMT{datetime.now(timezone.utc).hour - 12:+d}"  # mine'
    with rtsp_camera(folder) as camera, Service(folder / "service", toml) as server:
        yield camera.start(), server.start()


def saved_shapes(browser, server):
    browser.press("Save")
    browser.wait_for("#saved", "Saved")
    frame = until(lambda: server.request("/v1/frame?name=entrance")[1]["frame"])
    shapes = {**frame["lines"], **frame["zones"], **dict(enumerate(frame["ignore"]))}
    return {name: [round(value, 2) for point in points for value in point] for name, points in shapes.items()}


def test_from_an_empty_service_to_a_camera_that_drops_and_returns(browser, site, tmp_path):
    camera, server = site
    browser.open(server)
    browser.press("Add a camera")
    browser.type("#new-name", "entrance")
    browser.type("#new-source", "videotestsrc ! appsink\n")
    browser.wait_for("#added", "Pipelines belong in the configuration")
    browser.type("#new-source", camera.url + "\n")

    def frames():
        return sum(status["frames"] for status in server.request("/healthz")[1]["cameras"])

    def watch_for(seconds):
        """Returns for how long frames came."""
        before = frames()
        until(lambda: frames() > before)
        began = time.monotonic()
        time.sleep(seconds)
        camera.kill()
        return time.monotonic() - began

    watched = watch_for(4)
    browser.wait_for("#cameras", "entrance down")
    browser.wait_for("#frame-state", "Not live")
    camera.start()
    watched += watch_for(4)
    server.process.terminate()  # which records the last of its uptime
    server.process.wait(20)
    server.start()
    browser.open(server, "by=15min")
    browser.wait_for("#counts", "watched (")
    shown = int(re.search(r"watched \((\d+) s\)", browser.text("#counts"))[1])
    assert shown == pytest.approx(watched, abs=2.5)
    assert "<1% watched" in browser.text("#counts") and "not watched" in browser.text("#figures")
    assert PASSWORD not in browser.driver.page_source + server.log.read_text()
    camera.start()


@pytest.mark.parametrize("width", [WIDE, NARROW])
def test_drawing_by_mouse_or_touch_and_by_keyboard(browser, site, tmp_path, width):
    camera, server = site
    server.request("/v1/cameras?name=entrance", method="DELETE")
    server.request("/v1/cameras", f'{{"name": "entrance", "source": "{camera.url}"}}')
    browser.open(server, "view=cameras&camera=entrance", width)
    drag = functools.partial(browser.drag, "#stage", touch=width == NARROW)
    line = f"door{width}"
    browser.press("Add line")
    drag((0.42, -0.02), (0.5, 0.5), (0.3, 0.9))
    drag((0.3, 0.9), (0.5, 0.7), (0.42, 1.05))
    browser.type("#shapes input", line)
    browser.press("Flip in/out")
    browser.press("Add zone")
    drag((0.6, 0.3), (0.7, 0.5), (0.8, 0.9))
    drag((0.7, 0.6), (0.8, 0.6), (0.99, 0.6))  # further than it can go
    browser.one("[data-kind=ignore]").send_keys(Keys.ENTER)
    browser.keys(*[Keys.LEFT] * 30, Keys.TAB, Keys.DOWN)
    assert saved_shapes(browser, server) == {
        line: [0.42, 1, 0.42, 0],
        "1": [0.8, 0.3, 1, 0.3, 1, 0.9, 0.8, 0.9],
        0: [0.1, 0.11, 0.3, 0.1, 0.3, 0.35, 0.1, 0.35],
    }
    until(lambda: server.request(f"/v1/count?line={line}")[1]["rows"][0]["counts"]["by_face"])
    browser.wait_for("#frame-state", "Live")
    assert browser.fits(width) and not browser.errors()
    browser.driver.save_screenshot(str(tmp_path / "setup.png"))

    browser.driver.refresh()
    browser.click("[aria-label='Point 1 of ignored region']")
    browser.keys(Keys.DELETE, Keys.DELETE)  # a corner, and then the rest
    browser.click("[aria-label='zone 1'] button:last-child")
    assert list(saved_shapes(browser, server)) == [line]
    browser.press("Remove this camera")
    browser.driver.switch_to.alert.accept()
    browser.wait_for("#cameras", "no camera yet")
