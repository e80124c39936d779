"""Devices and their centre, through MQTT's messages but without a broker."""

import json
import os
import random
from contextlib import ExitStack
from dataclasses import replace
from datetime import timedelta

import pytest
from scripted import DAY, NINE, Computer, Play, back_up, home, passers, seconds_watched, sync, totals, watch  # noqa: F401
from visitors import START, on_disk, visitors

from edgeage import Age, Store
from edgeage.service import messages
from edgeage.store import replication
from edgeage.store.replication import Outbox
from edgeage.visits.sink import Ending

VISITS = visitors(950)
PEOPLE = passers(1, 300)
ACTIONS = ["watch"] * 5 + ["connect"] * 2 + ["live", "purge", "back up", "restore", "jump", "kill"]


@pytest.fixture
def open_store(tmp_path):
    with ExitStack() as stack:
        yield lambda name, **options: stack.enter_context(Store(tmp_path / name, **options))


@pytest.mark.parametrize("name", ["a", "b"], ids=["restored", "copied"])
@pytest.mark.parametrize("centre_is_down", [False, True])
def test_a_restored_or_copied_store_heals(open_store, tmp_path, name, centre_is_down):
    device = open_store("a.db")
    centre = open_store("c.db")
    device.add(VISITS[:200])
    back_up(tmp_path / "a.db", tmp_path / "copy.db")
    device.add(VISITS[200:500])
    sync(Outbox(device), centre, "a")

    copy = open_store("copy.db")
    copy.add(VISITS[500:])
    outbox = Outbox(copy)
    while centre_is_down and not (report := outbox.next_report()).is_empty:
        outbox.mark_sent(report)
    assert sync(outbox, centre, name) <= 650
    assert sorted(visit.id for visit in centre) == sorted(visit.id for visit in VISITS)
    assert sync(Outbox(device), centre, "a") == sync(outbox, centre, name) == 0


def test_replaced_footage_reaches_the_centre_even_from_a_store_that_forgot_it(open_store, tmp_path):
    device = open_store("a.db")
    centre = open_store("c.db")
    back_up(tmp_path / "a.db", tmp_path / "copy.db")
    for people, last in ((PEOPLE, 200), (PEOPLE[:5], 100)):
        watch(device, people, 0, last)
        sync(Outbox(device), centre, "a")
        assert (totals(centre), seconds_watched(centre)) == (totals(device), 200)
    restored = open_store("copy.db")
    watch(restored, PEOPLE, 0, 300)
    sync(Outbox(restored), centre, "a")
    assert (totals(centre), seconds_watched(centre)) == ((30, 30), 300)


@pytest.mark.parametrize("at_centre", [False, True])
def test_a_purge_holds_everywhere_and_through_a_restore(open_store, tmp_path, at_centre):
    device = open_store("a.db")
    other = open_store("b.db")
    centre = open_store("c.db")
    device.add([replace(visit, source="ward", id=f"secret {visit.id}") for visit in VISITS[:100]])
    other.add([replace(visit, source="ward") for visit in VISITS[100:150]])
    backup = back_up(tmp_path / "a.db", tmp_path / "copy.db")
    sync(Outbox(device), centre, "a")
    sync(Outbox(other), centre, "b")

    assert (centre.purge(source="a/ward") if at_centre else device.purge(source="ward")) == 100
    for store in (device, open_store(backup.name)):
        outbox = Outbox(store)
        outbox.take(replication.Request({}))
        sync(outbox, centre, "a")
        assert (len(store), len(centre)) == (0, 50)
    assert b"secret" not in on_disk(tmp_path)

    device.add(replace(VISITS[0], source="ward"))  # what comes after a purge is none of its business
    sync(Outbox(device), centre, "a")
    assert (len(device), len(centre)) == (1, 51)


def test_a_restored_devices_purge_takes_what_only_the_centre_has(open_store, tmp_path):
    device = open_store("a.db")
    centre = open_store("c.db")
    watch(device, PEOPLE, 0, 100)
    restored = open_store(back_up(tmp_path / "a.db", tmp_path / "copy.db").name)
    watch(device, PEOPLE, 100, 200)
    sync(Outbox(device), centre, "a")
    assert restored.purge(source="door") == 10
    sync(Outbox(restored), centre, "a")
    assert len(centre) == 0


@pytest.mark.parametrize("purged", ["on the device", "a/door", "b/door", "a/door, before the change"])
@pytest.mark.parametrize("centre_is_behind", [False, True])
def test_purges_follow_a_device_that_was_renamed(open_store, purged, centre_is_behind):
    device = open_store("a.db")
    centre = open_store("c.db")
    watch(device, PEOPLE, 0, 100)
    watch(device, PEOPLE, 0, 100, camera="yard")
    sync(Outbox(device), centre, "a")
    watch(device, PEOPLE, 100, 200)
    if centre_is_behind:
        outbox = Outbox(device)
        outbox.mark_sent(outbox.next_report())
    if purged == "on the device":
        device.purge(source="door")
    elif purged.endswith("change"):
        centre.purge(source="a/door")
    sync(Outbox(device), centre, "b")
    if purged == "a/door":
        centre.purge(NINE + timedelta(days=1), source=purged)
    elif purged == "b/door":
        centre.purge(source=purged)
    sync(Outbox(device), centre, "b")

    later = list(range(101, 200, 10)) if purged.startswith("a/") else []  # those that came under the new name
    yard = [("yard", start) for start in range(1, 100, 10)]
    assert held(device) == [("door", start) for start in later] + yard
    assert (held(centre, "a/"), held(centre, "b/")) == (yard, [("door", start) for start in later])


def test_a_renamed_device_replaces_what_it_sent_under_its_old_name(open_store):
    device = open_store("a.db")
    centre = open_store("c.db")
    for name, last in (("a", 100), ("b", 200), ("c", 250), ("a", 300)):
        watch(device, PEOPLE, 0, last)
        sync(Outbox(device), centre, name)
        assert len(centre) == last / 10


def test_a_copys_purge_spares_the_device_that_it_was_copied_from(open_store, tmp_path):
    device = open_store("a.db")
    centre = open_store("c.db")
    watch(device, PEOPLE, 0, 100)
    sync(Outbox(device), centre, "a")
    copy = open_store(back_up(tmp_path / "a.db", tmp_path / "copy.db").name)
    for store, name in ((copy, "b"), (device, "a"), (copy, "b")):
        sync(Outbox(store), centre, name)
    copy.purge(source="door")
    for store, name in ((copy, "b"), (device, "a")):
        sync(Outbox(store), centre, name)
    assert (len(copy), len(device), len(centre)) == (0, 10, 10)


def test_retention_is_each_stores_own_and_a_resend_does_not_undo_it(open_store):
    device = open_store("a.db")
    centre = open_store("c.db")
    device.add([replace(visit, started_at=NINE.replace(year=2021)) for visit in VISITS[:30]])
    sync(Outbox(device), centre, "a")
    assert len(open_store("c.db", retention_days=30)) == 0
    outbox = Outbox(device)
    outbox.take(replication.Request({}))
    assert sync(outbox, centre, "a") == 30
    assert (len(device), len(centre)) == (30, 0)


def test_a_devices_retention_leaves_the_centres_uptime_alone(open_store, monkeypatch):
    computer = Computer(monkeypatch, NINE.timestamp() + 100)
    device = open_store("a.db")
    centre = open_store("c.db")
    play = Play(device, PEOPLE).to(100)
    sync(Outbox(device), centre, "a")
    computer.run(DAY - 50)
    assert len(open_store("a.db", retention_days=1)) == 5
    play.to(300).close()
    sync(Outbox(device), centre, "a")
    assert (seconds_watched(device), seconds_watched(centre), len(centre)) == (250, 300, 30)


def test_cues_and_models_arrive_whole(open_store):
    age = Age(VISITS[0].age.probs, "height", "ruler", False, tells_apart=(13, 65))
    device = open_store("a.db")
    centre = open_store("c.db")
    device.add(
        [
            replace(VISITS[0], age=age, cues=("height", "body"), height_m=1.2),
            replace(VISITS[1], age=None, problem="small"),
        ]
    )
    sync(Outbox(device), centre, "a")
    assert [(visit.cues, visit.problem) for visit in centre] == [(("height", "body"), None), ((), "small")]
    assert [visit.height_m for visit in centre] == [1.2, None]
    assert centre.models() == device.models() == [age.model_info]


def test_the_centre_takes_format_1_and_keeps_out_what_it_purged(open_store):
    centre = open_store("c.db")

    def send(after, visits):
        entries = [visit.to_dict() for visit in visits]
        for entry in entries:
            del entry["file"], entry["shot"]
            if entry["age"]:
                entry["age"]["usual"] = 0
        span = {"id": "s", "source": "hall", "start": START.isoformat(), "end": "2026-10-24T00:00:00Z", "live": True}
        message = {"format": 1, "device": "old", "after": after, "through": after + len(visits), "visits": entries}
        name, report = messages.decode_report(json.dumps(message | {"usuals": [[1 / 101] * 101], "watched": [span]}))
        request = replication.receive(centre, "123", name, report).request
        return request and messages.encode_request(name, report, request)

    assert send(0, VISITS[:20]) is None
    assert send(40, VISITS[40:60]) == b"20"
    assert send(20, VISITS[20:60]) is None
    assert len(centre) == 60
    assert {(model.cue, bool(model.tells_apart)) for model in centre.models()} == {("face", False), ("gait", True)}
    limit = START + timedelta(days=2)
    centre.purge(limit)
    send(0, VISITS[:60])
    assert len(centre) == sum(visit.started_at >= limit for visit in VISITS[:60])
    assert seconds_watched(centre) == 0

    send(60, [replace(VISITS[60], started_at=START.replace(year=1970))])
    assert centre.count("hour")[-1].key is None


class Site:
    """A device, and a plain set of what it should hold: the start of each visit, as (camera, seconds)."""

    def __init__(self, path):
        self.path = path
        self.visits = set()
        self.purged = set()  # those that it will not store again
        self.backup = None
        self.store = None
        self.restart()

    def restart(self):
        if self.store:
            self.store.close()
        self.store = Store(self.path, retention_days=100)
        self.outbox = Outbox(self.store)


def held(store, prefix=""):
    """A list, so that a visit that is there twice shows."""
    own = (visit for visit in store if visit.source.startswith(prefix))
    return sorted(
        (visit.source.removeprefix(prefix), round((visit.started_at - NINE).total_seconds())) for visit in own
    )


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", 5))))
def test_any_order_of_watches_purges_restores_clock_jumps_and_kills(tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    computer = Computer(monkeypatch, NINE.timestamp() + DAY)
    sites = {name: Site(tmp_path / f"{name}.db") for name in "ab"}
    centre = Site(tmp_path / "centre.db")
    gathered = {name: set() for name in sites}

    def connect(name):
        sync(sites[name].outbox, centre.store, name, loses=lambda: rng.random() < 0.2)
        gathered[name] |= sites[name].visits
        assert held(centre.store, f"{name}/") == sorted(gathered[name])

    for turn in range(40):
        name = rng.choice("ab")
        site = sites[name]
        camera = rng.choice(["door", "yard"])
        action = rng.choice(ACTIONS)
        if action == "watch":
            first = 50 * rng.randrange(5)
            last = first + rng.choice([50, 100])
            content = f"{name} {camera} {first} {last} {rng.randrange(2)}"
            play = Play(site.store, passers(1, 400), first, files=[(content, 0)], camera=camera)
            ending = rng.choice([Ending.COMPLETE] * 2 + [Ending.INTERRUPTED, None])
            last -= 0 if ending is Ending.COMPLETE else 21
            play.to(last)
            if ending:
                play.close(ending)
            else:
                site.restart()
            site.visits |= {(camera, start) for start in range(first + 1, last, 10)} - site.purged
        elif action == "live":
            first = 1000 + 100 * turn
            people = passers(first + 1, first + 50)
            play = Play(site.store, people, first, camera=camera, origin=NINE.replace(year=rng.choice([1970, 2026])))
            play.to(first + 25)
            play.origin = NINE + timedelta(seconds=first)
            play.to(first + 46)
            site.restart()  # with the last person still in view, past the line
            site.visits |= {(camera, one.start) for one in people}
        elif action == "connect":
            connect(name)
        elif action == "purge" and any(source == camera for source, _ in site.visits):
            connect(name)
            before = rng.choice([None, 100, 200])
            limit = before and NINE + timedelta(seconds=before)
            if rng.random() < 0.5:
                site.store.purge(limit, source=camera)
            else:
                centre.store.purge(limit, source=f"{name}/{camera}")
            gone = {(source, start) for source, start in gathered[name] if source == camera and start < (before or DAY)}
            site.purged |= gone & site.visits
            site.visits -= gone
            gathered[name] -= gone
            site.backup = None  # restoring across a purge has its own test
            connect(name)
        elif action == "back up":
            site.backup = back_up(site.path, tmp_path / f"{name}.backup"), set(site.visits)
        elif action == "restore" and site.backup:
            site.store.close()
            back_up(site.backup[0], site.path)
            site.visits = set(site.backup[1])
            site.restart()
        elif action == "jump":
            right = computer.wall
            computer.reboot(rng.choice([365 * DAY, -right + 60]))
            site.restart()
            centre.restart()
            computer.wall = right
        elif action == "kill":
            rng.choice([site, centre]).restart()
        assert held(site.store) == sorted(site.visits)

    for name, site in sites.items():
        connect(name)
        site.store.verify()
        site.store.close()
    centre.store.verify()
    assert centre.store.count(direction="in")[0].counts.total == sum(map(len, gathered.values()))
    centre.store.close()
