"""MotionBERT's DSTformer (Zhu et al., ICCV 2023). Names follow its release's checkpoints."""

from collections import OrderedDict

import torch
from torch import Tensor, nn
from torch.nn import functional as F

MAX_FRAMES, JOINTS = 243, 17
WIDTHS = {"lite": 256, "full": 512}
_DEPTH, _HEADS, _HIDDEN, _REPRESENTATION, _EPSILON = 5, 8, 1024, 512, 1e-6


class DstFormer(nn.Module):
    """(B, T, 17, 3) of x, y and confidence to (B, T, 17, 3) of x, y and z. T is at most 243."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.joints_embed = nn.Linear(3, width)
        self.pos_embed = nn.Parameter(torch.zeros(1, JOINTS, width))
        self.temp_embed = nn.Parameter(torch.zeros(1, MAX_FRAMES, 1, width))
        self.blocks_st = nn.ModuleList(_Block(width, "st") for _ in range(_DEPTH))
        self.blocks_ts = nn.ModuleList(_Block(width, "ts") for _ in range(_DEPTH))
        self.ts_attn = nn.ModuleList(nn.Linear(2 * width, 2) for _ in range(_DEPTH))
        self.norm = nn.LayerNorm(width, _EPSILON)
        self.pre_logits = nn.Sequential(
            OrderedDict(fc=nn.Linear(width, _REPRESENTATION), act=nn.Tanh())
        )
        self.head = nn.Linear(_REPRESENTATION, 3)

    def forward(self, x: Tensor) -> Tensor:
        x = self.joints_embed(x) + self.pos_embed + self.temp_embed[:, : x.shape[1]]
        for first, second, choose in zip(self.blocks_st, self.blocks_ts, self.ts_attn, strict=True):
            p, q = first(x), second(x)
            shares = choose(torch.cat([p, q], dim=-1)).softmax(dim=-1)
            x = shares[..., :1] * p + shares[..., 1:] * q
        x = self.pre_logits(self.norm(x))
        with torch.autocast(x.device.type, enabled=False):  # bfloat16 would round slow motion away
            return self.head(x.to(self.head.weight.dtype))


class _Block(nn.Module):
    """Attention over the joints of a frame (s) and over the frames of a joint (t), in `order`."""

    def __init__(self, width: int, order: str) -> None:
        super().__init__()
        self.order = order
        for axis in order:
            layers = OrderedDict(
                fc1=nn.Linear(width, _HIDDEN), act=nn.GELU(), fc2=nn.Linear(_HIDDEN, width)
            )
            self.add_module(f"norm1_{axis}", nn.LayerNorm(width, _EPSILON))
            self.add_module(f"attn_{axis}", _Attention(width, over_frames=axis == "t"))
            self.add_module(f"norm2_{axis}", nn.LayerNorm(width, _EPSILON))
            self.add_module(f"mlp_{axis}", nn.Sequential(layers))

    def forward(self, x: Tensor) -> Tensor:
        layer = self.get_submodule
        for axis in self.order:
            x = x + layer(f"attn_{axis}")(layer(f"norm1_{axis}")(x))
            x = x + layer(f"mlp_{axis}")(layer(f"norm2_{axis}")(x))
        return x


class _Attention(nn.Module):
    def __init__(self, width: int, over_frames: bool) -> None:
        super().__init__()
        self.over_frames = over_frames
        self.qkv = nn.Linear(width, 3 * width)
        self.proj = nn.Linear(width, width)

    def forward(self, x: Tensor) -> Tensor:
        x = x.transpose(1, 2) if self.over_frames else x
        qkv = self.qkv(x.flatten(0, 1)).unflatten(-1, (3, _HEADS, -1)).permute(2, 0, 3, 1, 4)
        y = F.scaled_dot_product_attention(qkv[0], qkv[1], qkv[2])
        y = self.proj(y.transpose(1, 2).flatten(2)).view(x.shape)
        return y.transpose(1, 2) if self.over_frames else y
