"""Parts that the 3D CNNs share. Names follow pyskl's, so that its checkpoints fit."""

from torch import Tensor, nn

Triple = tuple[int, int, int]  # time, height, width


class ConvUnit(nn.Module):
    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: Triple,
        stride: Triple = (1, 1, 1),
        relu: bool = True,
        groups: int = 1,
    ) -> None:
        super().__init__()
        padding = ((kernel[0] - 1) // 2, (kernel[1] - 1) // 2, (kernel[2] - 1) // 2)
        self.conv = nn.Conv3d(inputs, outputs, kernel, stride, padding, groups=groups, bias=False)
        self.bn = nn.BatchNorm3d(outputs)
        self.relu, self.stride = relu, stride
        nn.init.kaiming_normal_(self.conv.weight, mode="fan_out")

    def forward(self, x: Tensor) -> Tensor:
        x = self.bn(self.conv(x))
        return x.relu_() if self.relu else x


class Bottleneck(nn.Module):
    """A residual block. The second unit carries the stride."""

    def __init__(self, first: ConvUnit, second: ConvUnit, outputs: int) -> None:
        super().__init__()
        self.conv1, self.conv2 = first, second
        self.conv3 = ConvUnit(second.conv.out_channels, outputs, (1, 1, 1), relu=False)
        nn.init.zeros_(self.conv3.bn.weight)
        self.downsample: nn.Module = nn.Identity()
        if second.stride != (1, 1, 1):
            inputs = first.conv.in_channels
            self.downsample = ConvUnit(inputs, outputs, (1, 1, 1), second.stride, relu=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.conv3(self.conv2(self.conv1(x))).add_(self.downsample(x)).relu_()


class FramePool(nn.Module):
    """Pools in space, frame by frame: the 2D kernels are the faster ones."""

    def __init__(self, pool: nn.Module) -> None:
        super().__init__()
        self.pool = pool

    def forward(self, x: Tensor) -> Tensor:
        return (
            self.pool(x.transpose(1, 2).flatten(0, 1))
            .unflatten(0, (-1, x.shape[2]))
            .transpose(1, 2)
        )


class Head(nn.Module):
    def __init__(self, features: int, classes: int, dropout: float) -> None:
        super().__init__()
        self.dropout = nn.Dropout(dropout)
        self.fc_cls = nn.Linear(features, classes)
        nn.init.normal_(self.fc_cls.weight, std=0.01)
        nn.init.zeros_(self.fc_cls.bias)

    def forward(self, x: Tensor) -> Tensor:
        # Pooled in memory order, so that the gradient is channels-last too.
        return self.fc_cls(self.dropout(x.permute(0, 2, 3, 4, 1).mean(dim=(1, 2, 3))))
