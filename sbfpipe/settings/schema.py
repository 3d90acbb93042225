"""The type and range of every setting. Defaults and meanings are in config/config.yaml."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

STREAMS = (
    "sbfconv3d_joint", "sbfconv3d_limb", "poseconv3d_joint", "poseconv3d_limb",
    "ctrgcn_joint", "ctrgcn_bone",
)  # fmt: skip


def _as_list(value: object) -> object:
    """Command lines give `a,b` where a file gives a list."""
    return re.findall(r"[^,\s]+", str(value)) if isinstance(value, str | int) else value


def _unique_names(names: list[str]) -> list[str]:
    return list(dict.fromkeys(name.lower() for name in names))


def _known_streams(names: list[str]) -> list[str]:
    if unknown := [name for name in names if name not in STREAMS]:
        raise ValueError(f"there is no stream '{unknown[0]}'; choose from {', '.join(STREAMS)}")
    return names


def _as_path(value: object) -> object:
    """Snakemake turns a folder named 2024 into a number."""
    return Path(str(value)).expanduser().resolve() if isinstance(value, str | int | Path) else value


def _name_or_folder(value: str) -> str:
    """Jobs run in the output folder, so a model's folder must be absolute."""
    folder = Path(value).expanduser()
    return str(folder.resolve()) if "/" in value and folder.is_dir() else value


Names = Annotated[
    list[str], Field(min_length=1), BeforeValidator(_as_list), AfterValidator(_unique_names)
]
Sizes = Annotated[list[PositiveInt], Field(min_length=1), BeforeValidator(_as_list)]
UserPath = Annotated[Path, BeforeValidator(_as_path)]
ModelName = Annotated[str, Field(min_length=1), AfterValidator(_name_or_folder)]
Share = Annotated[float, Field(ge=0, lt=1)]
Side = Annotated[int, Field(ge=32, le=2048, multiple_of=32)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False
    )


class Recipe(Section):
    epochs: PositiveInt
    min_steps: NonNegativeInt
    batch_size: Annotated[int, Field(ge=2)]
    optimiser: Literal["adamw", "sgd"]
    learning_rate: PositiveFloat
    weight_decay: NonNegativeFloat
    warmup: Share
    clip_gradients: PositiveFloat


class PoseSettings(Section):
    estimator: Literal["blazepose"]
    weights: UserPath | None
    detector: ModelName
    detector_size: Side
    detector_threshold: Share
    detect_every: Annotated[int, Field(ge=1, le=300)]
    max_persons: Annotated[int, Field(ge=1, le=32)]
    min_relative_size: Share


class FlowSettings(Section):
    method: Literal["dis"]
    background: Literal["mean", "median"]
    floor: PositiveFloat


class SfsnetArchitecture(Section):
    image_backbone: ModelName
    crop_size: Side
    input_size: Side
    subdivision_steps: Annotated[int, Field(ge=0, le=3)]
    subdivision_points: PositiveInt


class SfsnetSettings(Section):
    checkpoint: UserPath | None
    network: SfsnetArchitecture
    seed: Seed
    max_frames: PositiveInt
    image_training: Recipe
    flow_training: Recipe


class RecogniserSettings(Section):
    frames: PositiveInt
    test_clips: PositiveInt
    label_smoothing: Share
    refit: Annotated[float, Field(ge=0, le=1)]
    training: Recipe


class Conv3dSettings(RecogniserSettings):
    network: Literal["compact", "slowonly_r50"]
    train_size: Annotated[int, Field(ge=8, le=256)]
    test_size: Annotated[int, Field(ge=8, le=256)]
    sigma: Annotated[float, Field(ge=0.1, le=4)]
    mu: NonNegativeFloat
    body_flow_weight: NonNegativeFloat


class GcnSettings(RecogniserSettings):
    widths: Sizes
    persons: PositiveInt

    @model_validator(mode="after")
    def _widths_divide(self) -> Self:
        if any(width % 8 for width in self.widths):
            raise ValueError("every entry of widths must be a multiple of 8")
        return self


class FusionSettings(Section):
    method: Literal["calibrated", "equal"]


class DemoSettings(Section):
    seed: Seed
    subjects: Annotated[int, Field(ge=2)]
    takes: PositiveInt


class Settings(Section):
    data: UserPath | None
    out: UserPath
    preset: str
    splits: Names | None
    streams: Annotated[Names, AfterValidator(_known_streams)]
    folds: Annotated[int, Field(ge=2, le=100)] | None
    seed: Seed
    test_share: Annotated[float, Field(gt=0, le=0.5)]
    validation_share: Annotated[float, Field(ge=0, le=0.5)]
    max_clip_seconds: PositiveFloat
    device: Literal["auto", "cpu", "cuda"]
    precision: Literal["auto", "float32", "bfloat16"]
    pose: PoseSettings
    flow: FlowSettings
    sfsnet: SfsnetSettings
    conv3d: Conv3dSettings
    gcn: GcnSettings
    fusion: FusionSettings
    demo: DemoSettings

    def recogniser(self, stream: str) -> Conv3dSettings | GcnSettings:
        return self.gcn if stream.startswith("ctrgcn") else self.conv3d


def uses_maps(stream: str) -> bool:
    return stream.startswith("sbfconv3d")
