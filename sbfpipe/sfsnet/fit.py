"""SFSNet's two training stages (SBF paper, section 4.3)."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from sbfpipe.arrays import Floats
from sbfpipe.hardware import Hardware
from sbfpipe.settings.schema import SfsnetSettings
from sbfpipe.sfsnet.examples import Frame, flow_example, image_example
from sbfpipe.sfsnet.losses import LAMBDA_SCALE, binary_loss, scale_loss
from sbfpipe.sfsnet.network import Sfsnet
from sbfpipe.training.batches import Batch, Example
from sbfpipe.training.loop import Epoch, train


def fit_flow_branch(
    network: Sfsnet,
    motions: Sequence[Floats],
    settings: SfsnetSettings,
    hardware: Hardware,
    workers: int = 0,
) -> list[Epoch]:
    branch = network.flow

    def loss_of(batch: Batch) -> Tensor:
        logits = branch.head(branch.backbone(batch["motion"]), batch["flow_points"])
        return binary_loss(logits, batch["flow_positive"], batch["flow_negative"])

    recipe = settings.flow_training
    return train(branch, loss_of, flow_example, motions, recipe, hardware, settings.seed, workers)


def fit_image_branch(
    network: Sfsnet,
    frames: Sequence[Frame],
    settings: SfsnetSettings,
    hardware: Hardware,
    workers: int = 0,
) -> list[Epoch]:
    branch = network.image

    def augment(frame: Frame, generator: np.random.Generator) -> Example:
        return image_example(frame, network.shape.crop_size, generator)

    def loss_of(batch: Batch) -> Tensor:
        """Eq. 10."""
        features = branch.backbone(batch["image"])
        scale = branch.scale_head(features, batch["scale_points"])
        body = branch.body_head(features, batch["body_points"])
        of_scale = scale_loss(scale, batch["scale_positive"], batch["scale_negative"])
        of_body = binary_loss(body, batch["body_positive"], batch["body_negative"])
        return LAMBDA_SCALE * of_scale + of_body

    recipe = settings.image_training
    return train(branch, loss_of, augment, frames, recipe, hardware, settings.seed, workers)
