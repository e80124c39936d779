"""The page's search: visits of about some age, without the hopeless ones."""

from dataclasses import replace
from datetime import tzinfo
from typing import Any

from edgeage.age import AGES
from edgeage.parsing import AgeRange, group_names
from edgeage.population.ranking import DEFAULT_TOP, Match
from edgeage.store.store import Store

_MIN_MARGIN_YEARS = 2
_MARGIN_SHARE = 0.15  # of the age, as a model's error grows with it
_HOPELESS = 0.1  # a probability
_CANDIDATES = 200  # enough that those whose cues can tell the age are not crowded out


def search_near(store: Store, asked: AgeRange, tz: tzinfo | None, filters: dict[str, Any]) -> dict[str, Any]:
    """Those whose cues can tell that age come first. Times are in `tz`."""
    ages = _around(asked.low) if asked.end == asked.low + 1 else asked
    candidates = store.search(ages, _CANDIDATES, **filters)
    matches = [match for match in candidates if match.probability >= _HOPELESS]
    matches.sort(key=lambda match: match.at_most is not None)
    return {
        "ages": group_names(ages)[0],
        "matches": [_in_zone(match, tz).to_dict() for match in matches[:DEFAULT_TOP]],
        "more": len(matches) > DEFAULT_TOP,
        "some_cannot_tell": any(match.at_most is not None and match.at_most > 0.5 for match in candidates),
    }


def _around(age: int) -> AgeRange:
    margin = max(round(_MARGIN_SHARE * age), _MIN_MARGIN_YEARS)
    return AgeRange(min(max(age - margin, 0), AGES - 1), min(age + margin + 1, AGES))


def _in_zone(match: Match, tz: tzinfo | None) -> Match:
    visit = match.item
    return replace(match, item=replace(visit, started_at=visit.started_at and visit.started_at.astimezone(tz)))
