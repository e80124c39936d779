"""Why a person has no age."""

_MIN_HEIGHT = 48
_MAX_COVERED_SHARE = 0.3


def why_no_age(body_height: float, covered_share: float) -> str:
    """From their best view. The height is 0 where only a face was found."""
    if not body_height:
        return "face only"
    if body_height < _MIN_HEIGHT:
        return "small"
    return "hidden" if covered_share > _MAX_COVERED_SHARE else "unclear"
