"""SFSNet's two training stages (SBF paper, section 4.3)."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from torch import Tensor

from sbfpipe.hardware import Hardware
from sbfpipe.models.inference import for_inference
from sbfpipe.settings.schema import SfsnetSettings
from sbfpipe.sfsnet.examples import flow_example
from sbfpipe.sfsnet.losses import LAMBDA_SCALE, binary_loss, scale_loss
from sbfpipe.sfsnet.network import FlowBranch, ImageBranch
from sbfpipe.training.batches import Batch, Example
from sbfpipe.training.loop import Augment, Epoch, train
from sbfpipe.training.resume import Resume
from sbfpipe.training.spill import Spilled


def fit_flow_branch(
    branch: FlowBranch,
    motions: Sequence[Spilled],
    settings: SfsnetSettings,
    hardware: Hardware,
    workers: int = 0,
    resume: Resume | None = None,
) -> list[Epoch]:
    def augment(motion: Spilled, generator: np.random.Generator) -> Example:
        return flow_example(motion(), generator)

    def loss_of(batch: Batch) -> Tensor:
        logits = branch.head(branch.backbone(batch["motion"]), batch["flow_points"])
        return binary_loss(logits, batch["flow_positive"], batch["flow_negative"])

    recipe = settings.flow_training
    return train(
        branch, loss_of, augment, motions, recipe, hardware, settings.seed, workers, resume
    )


def fit_image_branch[Item](
    branch: ImageBranch,
    augment: Augment[Item],
    items: Sequence[Item],
    settings: SfsnetSettings,
    hardware: Hardware,
    workers: int = 0,
    resume: Resume | None = None,
) -> list[Epoch]:
    encode: Callable[[Tensor], Tensor] = branch.backbone
    if not any(weight.requires_grad for weight in branch.backbone.encoder.parameters()):
        encode = partial(branch.backbone, encoder=for_inference(branch.backbone.encoder, hardware))

    def loss_of(batch: Batch) -> Tensor:
        """Eq. 10."""
        features = encode(batch["image"])
        scale = branch.scale_head(features, batch["scale_points"])
        body = branch.body_head(features, batch["body_points"])
        of_scale = scale_loss(scale, batch["scale_positive"], batch["scale_negative"])
        of_body = binary_loss(body, batch["body_positive"], batch["body_negative"])
        return LAMBDA_SCALE * of_scale + of_body

    recipe = settings.image_training
    return train(branch, loss_of, augment, items, recipe, hardware, settings.seed, workers, resume)
