"""SFSNet's losses (SBF paper, Eq. 6 and 10). All arguments are (N, points, outputs)."""

from torch import Tensor
from torch.nn import functional as F

_ALPHA = 19
LAMBDA_SCALE = 0.025  # the paper's lambda_joint; lambda_body is 1


def scale_loss(logits: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
    """Eq. 6. Each joint's two means pool the whole batch."""

    def mean(losses: Tensor, mask: Tensor) -> Tensor:
        return (losses * mask).sum(dim=(0, 1)) / mask.sum(dim=(0, 1)).clamp(min=1)

    # The cross-entropy against 1; adding the logit gives that against 0.
    missed = F.softplus(-logits)
    return (mean(missed, positive) + _ALPHA * mean(missed + logits, negative)).sum()


def binary_loss(logits: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
    """The body and flow losses: the mean cross-entropy of all labelled points."""
    labelled = positive | negative
    losses = F.binary_cross_entropy_with_logits(logits, positive.float(), reduction="none")
    return (losses * labelled).sum() / labelled.sum().clamp(min=1)
