"""edgeage report: figures that add up, in files that a spreadsheet reads."""

import csv
from collections import defaultdict
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from types import SimpleNamespace

import numpy as np
import openpyxl
import pytest
from click.testing import CliRunner
from visitors import START, visitors

from edgeage import Store, Visit
from edgeage.cli import main
from edgeage.reports.tally import round_to_tenths
from edgeage.results import Crossing, Span
from edgeage.store.changes import Watched
from edgeage.store.rows import View
from edgeage.store.writer import writing

HOUR = timedelta(hours=1)
GROUPS = ["children (0-12)", "teenagers (13-19)", "adults (20-64)", "seniors (65+)"]
STARTS = "start (Europe/Paris)"


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    """Four days, over the night when Europe's clocks go back. Nothing was watched from hour 30 to hour 33."""
    path = tmp_path_factory.mktemp("report") / "visits.db"
    with Store(path) as store:
        spans = [
            Span(f"{name}{first}", name, START + first * HOUR, START + end * HOUR)
            for name in ("hall", "shop")
            for first, end in ((0, 30), (33, 96))
        ]
        store.add([visit for visit in visitors(1500) if not 29.99 < visit.start / 3600 < 33], spans)
    return path


def run(db, *options, fails=False):
    result = CliRunner().invoke(main, ["report", "--db", str(db), *map(str, options)], catch_exceptions=False)
    assert bool(result.exit_code) == fails, result.output
    return result


def written(db, *options, suffix="csv", tz="Europe/Paris"):
    return run(db, "--out", db.with_name(f"out.{suffix}"), "--tz", tz, *options).stderr.split("\n")[0][len("Wrote ") :]


def rows_of(db, *options, **settings):
    with open(written(db, *options, **settings), encoding="utf-8-sig", newline="") as file:  # noqa: PTH123
        return list(csv.DictReader(file))


def counted(row):
    """The figures that add up over time, without the zeros."""
    others = "start", "end", "UTC", "watched", "mean"
    figures = {title: float(cell or 0) for title, cell in row.items() if not any(word in title for word in others)}
    return {title: figure for title, figure in figures.items() if figure}


def sums(rows):
    total = defaultdict(float)
    for row in rows:
        for title, figure in counted(row).items():
            total[title] += figure
    return dict(total)


def test_groups_add_up_to_the_visits_and_periods_to_longer_ones(db):
    reports = {by: rows_of(db, "--by", by) for by in ("15min", "hour", "day", "week")}
    assert [len(reports[by]) for by in ("day", "week")] == [5, 2]
    assert reports["week"][1][STARTS] == "2026-10-26 00:00:00"
    for rows in reports.values():
        assert sums(rows) == pytest.approx(sums(reports["week"]))
        for row in filter(lambda row: row["visits"], rows):
            for total, prefix in (
                ("visits", ""),
                ("line door in", "line door in: "),
                ("zone till: visits", "zone till: "),
            ):
                parts = [title for title in row if title.startswith(prefix) and title[len(prefix) :].startswith("age ")]
                parts += [prefix + title for title in (*GROUPS, "no age")]
                assert sum(float(row.get(title) or 0) for title in parts) == pytest.approx(int(row[total]))
    with Store(db) as store:
        figures = sums(reports["day"])
        assert figures["visits"] == len(store)
        assert figures["line door out"] == store.count(line="door", direction="out")[0].counts.total
        children = store.count(groups=[0, 13, 101])[0].counts.expected[0]
        assert figures[GROUPS[0]] == pytest.approx(children, rel=0.05)


@pytest.mark.parametrize(
    "options",
    [
        ("--since", "2026-10-24T15:00", "--until", "2026-10-24T16:00"),
        ("--since", "2026-10-24T15:20", "--until", "2026-10-24T15:21"),
        ("--since", "2026-10-24", "--until", "2026-10-24"),
        ("--since", "2026-10-24T15:00"),
        ("--since", "2026-10-01", "--until", "2026-10-24T16:00"),
    ],
)
def test_one_hour_has_one_figure_in_any_range(db, options):
    def hour(rows):
        (row,) = (row for row in rows if row[STARTS] == "2026-10-24 15:00:00")
        return counted(row), row["watched"], row["zone till: mean occupancy"], row["zone till: mean dwell (s)"]

    assert hour(rows_of(db, *options)) == hour(rows_of(db))


def test_unwatched_hours_are_blank_and_the_repeated_hour_comes_twice(db):
    rows = rows_of(db)
    blank = [row for row in rows if row["watched"] == "0.0"]
    assert [row[STARTS][8:13] for row in blank] == ["24 08", "24 09", "24 10"]
    assert not any(cell for row in blank for title, cell in list(row.items())[3:] if "watched" not in title)
    assert [row["UTC offset (h)"] for row in rows if row[STARTS] == "2026-10-25 02:00:00"] == ["2", "1"]


@pytest.mark.parametrize("options", [(), ("--visits",)])
def test_the_xlsx_holds_what_the_csv_does(db, options):
    rows = rows_of(db, *options)
    titles, *cells = openpyxl.load_workbook(written(db, *options, suffix="XLSX")).active.values
    assert list(titles) == list(rows[0]) and isinstance(cells[0][0], datetime)
    for row, values in zip(rows, cells, strict=True):
        for text, value in zip(row.values(), values, strict=True):
            assert float(text) == value if isinstance(value, int | float) else text == str(value or "")


def test_the_printed_table_tells_the_repeated_hours_apart(db):
    printed = run(db, "--tz", "Europe/Paris", "--since", "2026-10-25", "--until", "2026-10-25").stdout
    assert "02:00 +0200" in printed and "02:00 +0100" in printed and "03:00 +" not in printed


def test_a_part_watched_period_shows_as_neither_none_nor_all(db):
    sheet = openpyxl.load_workbook(written(db, suffix="xlsx")).active
    assert (sheet["D1"].value, sheet["D2"].number_format) == ("watched", "0.00%")


def test_dwell_and_occupancy(tmp_path):
    def stay(number, minute, seconds, dwell):
        return Visit(str(number), "shop", 0, seconds, None, START + timedelta(minutes=minute), dwell={"till": dwell})

    with Store(tmp_path / "a.db") as store:
        visits = [stay(1, 10, 60, 30), stay(2, 50, 1200, 1200), stay(3, 20, 9, 0)]
        store.add(visits, [Span("a", "shop", START, START + 1.5 * HOUR)])
    rows = rows_of(tmp_path / "a.db", "--zone", "till", tz="UTC")
    columns = "visits", "mean dwell (s)", "mean occupancy"
    assert [[row[f"zone till: {title}"] for title in columns] for row in rows] == [
        ["2", "615.0", "0.175"],  # 630 s in an hour
        ["0", "", "0.333"],  # 600 s in the half hour that was watched
    ]


def test_visits_in_order_with_names_that_stay_text(tmp_path):
    first, second, third = [visit for visit in visitors(30) if visit.age and visit.age.cue == "face"][:3]
    crossings = Crossing("=1+1", "in", 1), Crossing("=1+1", "out", 2), Crossing("=1+1", "in", 3)
    with Store(tmp_path / "a.db") as store:
        store.add(replace(first, source="=SUM(A1)\x07", started_at=START + HOUR, crossings=crossings))
        store.add(replace(second, started_at=None, age=None, problem="small"))
        store.add(replace(third, started_at=START))
    rows = rows_of(tmp_path / "a.db", "--visits")
    assert [row["id"] for row in rows] == [third.id, first.id, second.id]
    assert [row[STARTS] for row in rows] == ["2026-10-23 02:00:00", "2026-10-23 03:00:00", ""]
    assert (rows[1]["source"], rows[1]["line =1+1 in"], rows[2]["problem"]) == ("'=SUM(A1)\\x07", "2", "small")
    assert float(rows[1]["age"]) == round(first.age.years, 1)
    for options in (("--visits",), ("--groups", "=2+2=0-17,18+")):
        sheet = openpyxl.load_workbook(written(tmp_path / "a.db", *options, suffix="xlsx")).active
        assert all(cell.data_type != "f" for row in sheet for cell in row)
    assert "1 visits have no time" in run(tmp_path / "a.db").stderr


def test_a_camera_is_expected_until_it_is_retired_and_again_once_it_is_back(tmp_path):
    def span(name, first, end, live=True):
        return Span(f"{name}{first}", name, START + first * HOUR, START + end * HOUR, live)

    with Store(tmp_path / "a.db") as store:
        store.add([], [span("door", 0, 6), span("yard", 0, 1), span("yard", 2, 2, live=False), span("yard", 3, 4)])
    assert [row["watched"] for row in rows_of(tmp_path / "a.db")] == ["1.0", "0.5", "1.0", "1.0", "0.5", "0.5"]


def test_a_line_that_was_renamed_has_columns_only_for_its_own_time(tmp_path):
    with Store(tmp_path / "a.db") as store, writing(store.database) as writer:
        for hour, line in enumerate(["old", "new"]):
            start = (START + hour * HOUR).timestamp()
            writer.declare("door", [line], [])
            writer.add_span(Watched(line, "door", start, start + 3600, True, "door", view=View((line,))))
    assert [(row["line old in"], row["line new in"]) for row in rows_of(tmp_path / "a.db")] == [("0", ""), ("", "0")]
    (row,) = rows_of(tmp_path / "a.db", "--since", "2026-10-23T04:00", "--until", "2026-10-23T05:00")
    assert row["line new in"] == "" and "line old in" not in row


def test_a_day_without_faces_has_merged_groups_and_changes_no_other_day(tmp_path):
    aged = [visit for visit in visitors(400, days=2) if visit.age]
    with Store(tmp_path / "a.db") as store:
        store.add([visit for visit in aged if visit.age.cue == ("face" if visit.start < 86_400 else "gait")])
    faces, walks = rows_of(tmp_path / "a.db", "--by", "day", tz="UTC")
    assert faces["age 13+ (merged)"] == "" == walks["seniors (65+)"] == walks["adults (20-64)"]
    assert float(walks[GROUPS[0]]) + float(walks["age 13+ (merged)"]) == pytest.approx(int(walks["by gait"]))
    (alone,) = rows_of(tmp_path / "a.db", "--by", "day", "--since", "2026-10-24", tz="UTC")
    assert counted(alone) == counted(walks) and "seniors (65+)" not in alone
    visit = rows_of(tmp_path / "a.db", "--visits")[-1]
    assert (visit["age"], visit["age from"], visit["age to"], visit["cues"]) == ("", "13", "100", "gait")


def test_a_range_is_in_whole_people(tmp_path):
    with Store(tmp_path / "a.db") as store:
        store.add([visit for visit in visitors(100, days=0.1) if visit.age and visit.age.years > 65])
    (bounds,) = (line for line in run(tmp_path / "a.db", "--zone", "till").stdout.splitlines() if "90% range" in line)
    assert bounds.split()[2:5] == ["0", "to", "0"] and "." not in bounds


def test_today_ends_now_and_yesterday_is_whole(tmp_path):
    now = datetime.now(timezone.utc)
    zone = f"Etc/GMT{now.hour - 12:+d}"  # where it is about noon
    with Store(tmp_path / "a.db") as store:
        store.add([], [Span("a", "door", now - 48 * HOUR, now - timedelta(seconds=20))])
    today = rows_of(tmp_path / "a.db", "--since", "today", "--until", "Today", tz=zone)
    assert len(today) in (12, 13) and {(row["watched"], row["visits"]) for row in today} == {("1.0", "0")}
    assert len(rows_of(tmp_path / "a.db", "--since", "yesterday", "--until", "yesterday", tz=zone)) == 24


def test_groups_that_leave_ages_out_still_add_up(db):
    (row, _) = rows_of(db, "--by", "week", "--groups", "Kids = 0-12", "--line", "door")
    assert {"line door in: Kids (0-12)", "line door in: age 13+"} < set(row) and "visits" not in row
    assert "total" in run(db, "--by", "week").stdout


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--out", "a.pdf"), ".xlsx"),
        (("--groups", "a=0-12,b=15+"), "no gap"),
        (("--line", "dor"), "'door'"),
        (("--direction", "in"), "side by side"),
        (("--by", "15min", "--since", "1990-01-01"), "Narrow it"),
    ],
)
def test_a_wrong_call_names_its_cause(db, options, cause):
    assert cause in run(db, *options, fails=True).output


def test_an_empty_store(tmp_path):
    Store(tmp_path / "a.db").close()
    assert rows_of(tmp_path / "a.db") == rows_of(tmp_path / "a.db", "--visits") == []


def test_rounding_keeps_each_total_and_loses_no_rare_group():
    rng = np.random.default_rng(0)
    owed = defaultdict(float)
    drift = np.zeros(4)
    for people in rng.integers(1, 4, 500).tolist():
        expected = people * rng.dirichlet([0.05, 5, 1, 0.02])
        counts = SimpleNamespace(total=people + 1, unknown=1, groups=(0, 13, 20, 65, 101), expected=expected)
        tenths = np.array(list(round_to_tenths(counts, owed).values()))
        drift += tenths / 10 - expected
        assert tenths.sum() == 10 * people and tenths.min() >= 0 and abs(drift).max() < 0.15
