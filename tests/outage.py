"""A camera that stalls, stops and returns while it is watched."""

import signal
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timezone
from typing import NamedTuple

from servers import until


class Outage(NamedTuple):
    start: datetime
    end: datetime
    visits: list  # one before it, and one after


def stall_stop_and_return(watch, camera, noticed=lambda: True):
    """The camera stays away until the watch reports another problem than the stall, and `noticed()` holds."""
    health = watch.health
    with ThreadPoolExecutor() as pool:
        running = pool.submit(list, watch)
        try:
            until(lambda: health.frames > 10)
            camera.process.send_signal(signal.SIGSTOP)
            start = datetime.now(timezone.utc)
            stall = until(lambda: health.problem)
            assert "stalled" in stall
            camera.kill()
            until(lambda: health.problem != stall and noticed())
            end = datetime.now(timezone.utc)
            frames = health.frames
            camera.start()
            until(lambda: health.frames > frames + 10)
        finally:
            watch.stop()
        first, second = running.result()
    assert first.started_at < start < end < second.started_at
    assert first.age.years > 50 and second.age.years > 50
    assert (health.reconnections, health.problem) == (1, None)
    return Outage(start, end, [first, second])
