"""The visits, the commands' output and the docs' programs are as they were last recorded."""

import json
import re
import shutil
from dataclasses import replace

import pytest
from recording import CLIPS, MADE_UP, PETS, RECORDED, clip_case, printed

import edgeage

_DECIMAL = re.compile(r"-?\d+\.\d+(?:e-?\d+)?")


def assert_as_recorded(name, text):
    """Words and whole numbers are exact. Decimals may differ as another CPU's or decoder's rounding makes them."""
    recorded = (RECORDED / f"{name}.txt").read_text()
    assert [_DECIMAL.sub("x", line).split() for line in text.splitlines()] == [
        _DECIMAL.sub("x", line).split() for line in recorded.splitlines()
    ]
    for line, recorded_line in zip(text.splitlines(), recorded.splitlines(), strict=True):
        for found, expected in zip(_DECIMAL.findall(line), _DECIMAL.findall(recorded_line), strict=True):
            _, _, decimals = expected.partition(".")
            last_digit = max(10 ** -len(decimals), 1e-4)
            assert float(found) == pytest.approx(float(expected), rel=2e-3, abs=1.1 * last_digit), line


@pytest.mark.parametrize("name", MADE_UP)
def test_made_up_inputs(estimator, name):
    assert_as_recorded(name, printed(MADE_UP[name], estimator))


@pytest.mark.parametrize("clip", CLIPS)
def test_real_clips(estimator, data, clip):
    path = data / "video" / clip
    assert_as_recorded(path.stem, printed(clip_case(path), estimator))


@pytest.mark.skipif(not PETS.exists(), reason="needs Debian's opencv-doc")
def test_pets(estimator):
    assert_as_recorded(PETS.stem, printed(clip_case(PETS), estimator))


@pytest.fixture
def released(data):
    folder = data.parent / "released"
    if not folder.is_dir():
        pytest.skip("needs the released store beside the data")
    return folder


@pytest.fixture
def released_store(released, tmp_path):
    with edgeage.Store(shutil.copyfile(released / "visits-format-1.db", tmp_path / "old.db"), create=False) as store:
        yield store


def test_a_released_store_gives_the_visits_that_the_release_read(released, released_store):
    lines = (released / "visits-format-1.jsonl").read_text().splitlines()
    for visit, line in zip(released_store, lines, strict=True):
        expected = json.loads(line)
        found = visit.to_dict()
        if expected["age"]:
            found["age"] = {key: found["age"][key] for key in expected["age"]}
        assert {key: found[key] for key in expected} == expected
    assert {(model.name, model.tells_apart) for model in released_store.models()} == {
        ("gaitset", tuple(range(1, 14))),
        ("multifeature-lite", None),
    }


def test_a_released_store_answers_and_takes_more(released_store):
    visits = list(released_store)
    (row,) = released_store.count()
    assert row.counts.expected == pytest.approx(edgeage.count(visits).expected, abs=0.01)
    assert [match.item for match in released_store.search(40)] == [match.item for match in edgeage.search(visits, 40)]
    models = released_store.models()
    assert released_store.add([*visits, *(replace(visit, id=f"new {visit.id}") for visit in visits)]) == len(visits)
    assert released_store.models() == models
    assert released_store.count()[0].counts.total == 2 * len(visits)
