"""Label-distribution losses for the regression and ranking heads."""

import torch
from torch import Tensor
from torch.nn import functional

from edgeage.age import AGES


def label_distribution(youngest: Tensor, oldest: Tensor, predicted: Tensor) -> Tensor:
    """A Gaussian around an exact age. A range says nothing about where inside it the age lies, so the
    prediction does."""
    ages = torch.arange(AGES, device=predicted.device)
    youngest, oldest = youngest[:, None], oldest[:, None]
    outside = (youngest - ages).clamp(min=0) + (ages - oldest).clamp(min=0)
    sigma = (0.5 + 0.06 * ages.clamp(youngest, oldest)).clamp(max=2.2)  # a year shows more in a child
    target = torch.exp(-0.5 * (outside / sigma) ** 2)
    target = target * torch.where(youngest == oldest, 1.0, predicted.detach() + 1e-8)
    return target / target.sum(1, keepdim=True)


def age_loss(regression: Tensor, ranking: Tensor, alphas: Tensor, youngest: Tensor, oldest: Tensor) -> Tensor:
    """Per face: cross-entropy on each head, and the absolute error of equation 3."""
    log_probs = regression.log_softmax(1)
    probs = log_probs.exp()
    target = label_distribution(youngest, oldest, probs)
    older = (1 - target.cumsum(1)[:, :-1]).clamp(0, 1)
    rank_loss = functional.binary_cross_entropy_with_logits(ranking, older, reduction="none").sum(1)

    expected = (probs * torch.arange(AGES, device=probs.device)).sum(1)  # equation 1
    soft_count = ranking.sigmoid().sum(1)
    count = soft_count + ((ranking > 0).sum(1) - soft_count).detach()  # equation 2, with the sigmoid's gradient
    fused = alphas[0] * expected + alphas[1] * count
    error = (youngest - fused).clamp(min=0) + (fused - oldest).clamp(min=0)
    return -(target * log_probs).sum(1) + 0.1 * rank_loss + 0.08 * error


def disagreement(regression: Tensor, ranking: Tensor) -> Tensor:
    """Per view: how far both heads are from their answers for the same face in the batch's other half."""
    other_regression, other_ranking = (head.detach().roll(len(head) // 2, 0) for head in (regression, ranking))
    divergence = functional.kl_div(regression.log_softmax(1), other_regression.softmax(1), reduction="none").sum(1)
    return divergence + 0.3 * (ranking.sigmoid() - other_ranking.sigmoid()).square().sum(1)
