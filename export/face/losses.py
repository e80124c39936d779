"""Label-distribution losses for the regression and ranking heads."""

import torch
from torch import Tensor
from torch.nn import functional

from edgeage.age import AGES

TEACHER_SHARE = 0.5
_WRONG_LABEL = 0.003  # a label that the teacher finds less likely than this is taken for a mistake


def label_distribution(youngest: Tensor, oldest: Tensor, guide: Tensor) -> Tensor:
    """A Gaussian around an exact age. A range says nothing about where inside it the age lies, so `guide` does."""
    ages = torch.arange(AGES, device=guide.device)
    youngest, oldest = youngest[:, None], oldest[:, None]
    outside = (youngest - ages).clamp(min=0) + (ages - oldest).clamp(min=0)
    sigma = (0.5 + 0.06 * ages.clamp(youngest, oldest)).clamp(max=2.2)  # a year shows more in a child
    target = torch.exp(-0.5 * (outside / sigma) ** 2)
    target = target * torch.where(youngest == oldest, 1.0, guide.detach() + 1e-8)
    return target / target.sum(1, keepdim=True)


def doubted(youngest: Tensor, oldest: Tensor, taught: Tensor) -> Tensor:
    """Whether each label lies far out in a tail of its teacher's distribution."""
    ages = torch.arange(AGES, device=taught.device)
    above, below = ((taught * side).sum(1) for side in (ages >= youngest[:, None] - 1, ages <= oldest[:, None] + 1))
    return torch.minimum(above, below) < _WRONG_LABEL


def taught_distribution(youngest: Tensor, oldest: Tensor, taught: Tensor) -> Tensor:
    """Labels mixed with the teacher's reading, which replaces the labels that it doubts."""
    share = torch.where(doubted(youngest, oldest, taught), 1.0, TEACHER_SHARE)[:, None]
    return torch.lerp(label_distribution(youngest, oldest, taught), taught, share)


def age_loss(regression: Tensor, ranking: Tensor, alphas: Tensor, target: Tensor, heads: tuple[str, ...]) -> Tensor:
    """Per face: cross-entropy on each head in use, and the absolute error of equation 3."""
    ages = torch.arange(AGES, device=target.device)
    log_probs = regression.log_softmax(1)
    older = (1 - target.cumsum(1)[:, :-1]).clamp(0, 1)
    entropies = {
        "regression": -(target * log_probs).sum(1),
        "ranking": 0.1 * functional.binary_cross_entropy_with_logits(ranking, older, reduction="none").sum(1),
    }
    expected = (log_probs.exp() * ages).sum(1)  # equation 1
    soft_count = ranking.sigmoid().sum(1)
    count = soft_count + ((ranking > 0).sum(1) - soft_count).detach()  # equation 2, with the sigmoid's gradient
    error = (alphas[0] * expected + alphas[1] * count - (target * ages).sum(1)).abs()
    return sum((entropies[head] for head in heads), 0.08 * error)


def disagreement(regression: Tensor, ranking: Tensor) -> Tensor:
    """Per view: how far both heads are from their answers for the same face in the batch's other half."""
    other_regression, other_ranking = (head.detach().roll(len(head) // 2, 0) for head in (regression, ranking))
    divergence = functional.kl_div(regression.log_softmax(1), other_regression.softmax(1), reduction="none").sum(1)
    return divergence + 0.3 * (ranking.sigmoid() - other_ranking.sigmoid()).square().sum(1)
