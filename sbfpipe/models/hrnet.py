"""HRNet-W32 as pose estimation uses it: timm's layers, with only the finest branch as output."""

import timm
from torch import Tensor, nn

WIDTH = 32
# ImageNet's statistics for RGB from 0 to 255, which all of OpenMMLab's pose models expect.
MEAN, DEVIATION = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)


class Hrnet(nn.Module):
    """(N, 3, H, W) to (N, 32, H / 4, W / 4). The keys are those of OpenMMLab's checkpoints."""

    def __init__(self) -> None:
        super().__init__()
        whole = timm.create_model("hrnet_w32", features_only=True, feature_location="")
        for name, module in whole.named_children():
            self.add_module(name, module)
        del whole.stage4[-1].fuse_layers[1:]

    def forward(self, x: Tensor) -> Tensor:
        part = self.get_submodule
        for name in ("conv1", "bn1", "act1", "conv2", "bn2", "act2", "layer1"):
            x = part(name)(x)
        branches = [x]
        for stage in (2, 3, 4):
            inputs = [*branches, branches[-1]]  # the new branch comes off the coarsest
            transitions = zip(part(f"transition{stage - 1}").children(), inputs, strict=True)
            branches = part(f"stage{stage}")([transition(each) for transition, each in transitions])
        return branches[0]
