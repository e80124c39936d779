"""Age from the body: how well the net ranks the test crops, and what its calibrated answers say."""

from collections.abc import Iterator
from pathlib import Path

from edgeage.models.manifest import Model
from edgeage.people.body import BODY_MODEL, GROUPS
from export.body.data import read_bodies
from export.body.release import model_group_probs
from export.body.scores import aucs, labelled_as
from export.body.views import TEST_HEIGHT, plain_views

_CASES = ((TEST_HEIGHT, "auto"), (TEST_HEIGHT, "fp32"), (64, "auto"), (40, "auto"))
_CHILD = GROUPS.index("child")
_SENIOR = GROUPS.index("senior")


def body_rows(data: Path, split: str) -> Iterator[list[str]]:
    bodies = read_bodies(data, split)
    children, adults, seniors = (labelled_as(bodies, group) for group in GROUPS)
    yield [
        f"{len(bodies)} crops",
        "AUC, children",
        "AUC, seniors",
        f"Of {children.sum()} children: read so",
        f"Of {seniors.sum()} seniors: read so",
        f"Of {adults.sum()} others: read as children",
        "As seniors",
    ]
    for box_height, precision in _CASES:
        probs = model_group_probs(Model(BODY_MODEL), precision, plain_views(bodies, box_height))
        read_as = probs > 0.5
        shares = read_as[children, _CHILD], read_as[seniors, _SENIOR], read_as[adults, _CHILD], read_as[adults, _SENIOR]
        yield [
            f"{box_height} px, {precision}",
            *(f"{auc:.3f}" for auc in aucs(probs, bodies).values()),
            *(f"{share.mean():.1%}" for share in shares),
        ]
