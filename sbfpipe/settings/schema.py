"""The type and range of every setting. Defaults and meanings are in config/config.yaml."""

import re
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self, get_args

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
    ValidationInfo,
    field_validator,
    model_validator,
)

from sbfpipe.downloads import BACKBONES, is_url
from sbfpipe.errors import SbfpipeError
from sbfpipe.outputs import Outputs
from sbfpipe.pose.layouts import LAYOUTS, Layout
from sbfpipe.settings.streams import GCNS, StreamName, expand, is_conv3d, untagged
from sbfpipe.settings.trees import Tree, merge
from sbfpipe.video.footage import Footage

COCO_ANNOTATIONS = "annotations/person_keypoints_train2017.json"


def _as_list(value: object) -> object:
    """Command lines give `a,b` where a file gives a list."""
    return re.findall(r"[^,\s]+", str(value)) if isinstance(value, str | int) else value


def _components(value: object) -> object:
    """Also by the paper's letters."""
    letters = {"s": "scale", "b": "body", "f": "flow"}
    if not isinstance(names := _as_list(value), list):
        return names
    return sorted({letters.get(str(name).lower(), str(name).lower()) for name in names})


def _benchmark(value: object) -> object:
    """As their authors spell them too: J-HMDB, UAV-Human, Kinetics-400."""
    plain = re.sub(r"[\W_]|(?<=kinetics)\W?\d+", "", str(value).lower())
    return next((name for name in get_args(Dataset) if name.replace("_", "") == plain), value)


def _unique_names(names: list[str]) -> list[str]:
    return list(dict.fromkeys(name.lower() for name in names))


def _as_path(value: object) -> object:
    """Snakemake turns a folder named 2024 into a number."""
    return Path(str(value)).expanduser().resolve() if isinstance(value, str | int | Path) else value


def _path_or_url(value: object) -> object:
    if isinstance(value, str) and is_url(value.strip()):
        return value.strip()
    return str(_as_path(value)) if isinstance(value, str | int | Path) else value


def _name_or_file(value: str) -> str:
    return str(_as_path(value)) if "/" in value or Path(value).is_file() else value


def _name_or_folder(value: str) -> str:
    """Jobs run in the output folder, so a model's folder must be absolute."""
    folder = Path(value).expanduser()
    return str(folder.resolve()) if "/" in value and folder.is_dir() else value


Names = Annotated[
    list[str], Field(min_length=1), BeforeValidator(_as_list), AfterValidator(_unique_names)
]
Name = Annotated[str, AfterValidator(str.lower)]
Sizes = Annotated[list[PositiveInt], Field(min_length=1), BeforeValidator(_as_list)]
UserPath = Annotated[Path, BeforeValidator(_as_path)]
PathOrUrl = Annotated[str, BeforeValidator(_path_or_url)]
Dataset = Literal[
    "folders", "hmdb51", "jhmdb", "kinetics", "ntu60", "ntu120", "nw_ucla", "uav_human", "ucf101"
]
Region = Literal["subjects", "frame"]
Component = Literal["skeleton", "scale", "body", "flow"]
ModelName = Annotated[str, Field(min_length=1), AfterValidator(_name_or_folder)]
Share = Annotated[float, Field(ge=0, lt=1)]
Side = Annotated[int, Field(ge=32, le=2048, multiple_of=32)]
Iterations = Annotated[int, Field(ge=1, le=64)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]


class Section(BaseModel):
    """A field has a default here only if fingerprints without it are in users' folders. They
    leave out what has this default, and so stay valid."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        validate_default=True,  # or 0 and 0.0 would give two fingerprints
    )


class Recipe(Section):
    epochs: PositiveInt
    min_steps: NonNegativeInt
    batch_size: Annotated[int, Field(ge=2)]
    optimiser: Literal["adamw", "muon", "sgd", "nesterov"]
    learning_rate: PositiveFloat
    weight_decay: NonNegativeFloat
    warmup: Share
    clip_gradients: PositiveFloat | None
    milestones: Annotated[list[PositiveInt], BeforeValidator(_as_list)] = []
    warmup_epochs: NonNegativeInt = 0
    warmup_steps: NonNegativeInt = 0
    halving: Share = 0

    @model_validator(mode="after")
    def _milestones_are_reached(self) -> Self:
        if max(self.milestones, default=0) >= self.epochs:
            raise ValueError(
                f"milestones {self.milestones} must lie before epoch {self.epochs}, the last; "
                "shorten them with the epochs, or set them to [] for a cosine"
            )
        return self


class PoseSettings(Section):
    estimator: Literal["blazepose", "hrnet", "mmpose"]
    weights: PathOrUrl | None
    config: Annotated[str, AfterValidator(_name_or_file)] | None = None
    environment: UserPath | None = None
    detector: ModelName
    detector_size: Side
    detector_threshold: Share
    detect_every: Annotated[int, Field(ge=1, le=300)]
    max_persons: Annotated[int, Field(ge=1, le=32)]
    min_relative_size: Share

    @model_validator(mode="after")
    def _config_is_used(self) -> Self:
        if self.config and not (self.estimator == "mmpose" and self.weights):
            raise ValueError("config needs estimator: mmpose, and its checkpoint as weights")
        return self

    @property
    def can_use_gpu(self) -> bool:
        return {self.estimator, self.detector} != {"blazepose"}


class FlowSettings(Section):
    method: Literal["dis", "smurf", "raft"]
    weights: PathOrUrl | None = None
    size: Annotated[int, Field(ge=32, le=2048)] | None = None
    iterations: Iterations = 12
    background: Literal["mean", "median", "camera"]
    floor: PositiveFloat
    ceiling: PositiveFloat | None = None

    @model_validator(mode="after")
    def _weights_are_used(self) -> Self:
        if self.weights and self.method == "dis":
            raise ValueError("DIS has no weights; set method to smurf or raft, or remove them")
        return self

    @property
    def is_trained_here(self) -> bool:
        return self.method == "smurf" and not self.weights


class MultiFrameSettings(Section):
    steps: NonNegativeInt
    max_frames: PositiveInt
    fit_steps: PositiveInt


class SmurfSettings(Section):
    seed: Seed
    max_frames: PositiveInt
    frame_side: Annotated[int, Field(ge=32, le=2048)]
    crop_size: Side
    max_shift: Annotated[int, Field(ge=0, le=128)]
    iterations: Iterations
    warmup_steps: NonNegativeInt
    steps: PositiveInt
    batch_size: Annotated[int, Field(ge=2)]
    learning_rate: PositiveFloat
    occlusion: Literal["range_map", "forward_backward"]
    smoothness_order: Annotated[int, Field(ge=1, le=2)]
    smoothness_weight: NonNegativeFloat
    self_supervision_weight: NonNegativeFloat
    self_supervision_from: Share
    multi_frame: MultiFrameSettings


class SfsnetArchitecture(Section):
    image_backbone: ModelName
    flow_backbone: Literal["two_layers", "litehrnet18"] = "two_layers"
    dropout: Share = 0
    crop_size: Side
    input_size: Side
    subdivision_steps: Annotated[int, Field(ge=0, le=3)]
    subdivision_points: PositiveInt


class SfsnetSettings(Section):
    checkpoint: UserPath | None
    network: SfsnetArchitecture
    seed: Seed
    max_frames: PositiveInt
    backbone_weights: Literal["scratch"] | PathOrUrl | None = Field(
        None, union_mode="left_to_right"
    )
    flow_data: UserPath | None = None
    image_data: UserPath | None = None
    body_labels: Literal["bones", "outlines"] = "bones"
    image_training: Recipe
    flow_training: Recipe

    @property
    def annotations(self) -> Path | None:
        """`image_data` is this file, or COCO's folder."""
        is_folder = self.image_data and self.image_data.is_dir()
        return (
            self.image_data / COCO_ANNOTATIONS if self.image_data and is_folder else self.image_data
        )

    @model_validator(mode="after")
    def _weights_are_used(self) -> Self:
        if self.backbone_weights and self.network.image_backbone not in BACKBONES:
            raise ValueError(
                f"backbone_weights are for network.image_backbone {', '.join(BACKBONES)}; "
                "choose one of those, or remove them"
            )
        return self


class RecogniserSettings(Section):
    frames: PositiveInt
    mirror: bool
    test_clips: PositiveInt
    label_smoothing: Share
    refit: Annotated[float, Field(ge=0, le=1)]
    training: Recipe


class Conv3dSettings(RecogniserSettings):
    network: Literal[
        "slim", "factored", "compact", "slowonly_r50", "slowonly_r50_346", "c3d_s", "x3d_s"
    ]
    train_size: Annotated[int, Field(ge=8, le=256)]
    test_size: Annotated[int, Field(ge=8, le=256)]
    sigma: Annotated[float, Field(ge=0.1, le=4)]
    mu: NonNegativeFloat
    body_flow_weight: NonNegativeFloat
    components: Annotated[list[Component], Field(min_length=1), BeforeValidator(_components)]
    skeleton_dropout: Share
    map_dropout: Share


class GraphSettings(RecogniserSettings):
    width_step: ClassVar[int] = 8

    widths: Sizes
    persons: PositiveInt
    drop_bystanders: bool
    skip_empty_persons: bool
    feeder: Literal["standard", "hdbn"]
    graph: Name | None

    @model_validator(mode="after")
    def _widths_divide(self) -> Self:
        if any(width % self.width_step for width in self.widths):
            raise ValueError(f"every entry of widths must be a multiple of {self.width_step}")
        return self


class MixformerSettings(GraphSettings):
    width_step: ClassVar[int] = 40  # five temporal branches, and eight groups of channels


Recogniser = Conv3dSettings | GraphSettings


class LayoutSettings(Section):
    joints: Annotated[list[str], Field(min_length=2, max_length=256), BeforeValidator(_as_list)]
    parents: Annotated[list[str], BeforeValidator(_as_list)]

    @model_validator(mode="after")
    def _parents_are_joints(self) -> Self:
        if not len(set(self.joints)) == len(self.joints) == len(self.parents):
            raise ValueError("give each joint a name of its own, and one parent")
        self.as_layout()
        return self

    def as_layout(self) -> Layout:
        numbers = {str(number): number for number in range(len(self.joints))}
        if not set(self.parents) <= set(numbers) or set(self.parents) <= set(self.joints):
            numbers = {name: number for number, name in enumerate(self.joints)}
        if unknown := [parent for parent in self.parents if parent not in numbers]:
            raise ValueError(
                f"the parent '{unknown[0]}' is no joint; give all by name, or all by number from 0"
            )
        return Layout(tuple(self.joints), tuple(numbers[parent] for parent in self.parents))


class LifterSettings(Section):
    model: Literal["lite", "full"]
    weights: UserPath | None
    procedure: Literal["motionbert", "hdbn"]

    @property
    def layout(self) -> str:
        """Of its output. HDBN's release takes it for the COCO joints that it put in."""
        return "coco17" if self.procedure == "hdbn" else "h36m17"


class FusionSettings(Section):
    method: Literal["calibrated", "equal", "fixed", "published"]
    weights: dict[str, PositiveFloat]

    @field_validator("weights")
    @classmethod
    def _by_stream(cls, weights: dict[str, float]) -> dict[str, float]:
        named = ((expand([name.lower()]), weight) for name, weight in weights.items())
        widest_first = sorted(named, key=lambda pair: -len(pair[0]))
        return {stream: weight for streams, weight in widest_first for stream in streams}

    @model_validator(mode="after")
    def _weights_are_used(self) -> Self:
        if self.weights and self.method != "fixed":
            raise ValueError("weights are only used with method: fixed; set that, or remove them")
        return self


class DemoSettings(Section):
    seed: Seed
    subjects: Annotated[int, Field(ge=2)]
    takes: PositiveInt


class Settings(Section):
    data: UserPath | None
    dataset: Annotated[Dataset, BeforeValidator(_benchmark)] | None
    keypoints: UserPath | None
    fps: Annotated[float, Field(ge=0.1, le=240)] | None
    layout: Name | None
    layouts: dict[Name, LayoutSettings]
    out: UserPath
    cache: UserPath | None
    cache_read_only: bool
    preset: str
    splits: Names | None
    per_stream: dict[Name, Tree]  # before `streams`, which reads it
    streams: Names
    folds: Annotated[int, Field(ge=2, le=100)] | Literal["groups"] | None
    seed: Seed
    test_share: Annotated[float, Field(gt=0, le=0.5)]
    validation_share: Annotated[float, Field(ge=0, le=0.5)]
    max_clip_seconds: PositiveFloat
    decoder_timeout: Annotated[float, Field(ge=1, le=86_400)]
    device: Literal["auto", "cpu", "cuda"]
    stream_devices: Annotated[int, Field(ge=1, le=16)]
    jobs_per_card: Annotated[int, Field(ge=1, le=16)]
    precision: Literal["auto", "float32", "bfloat16"]
    compile: bool
    region: Region
    pose: PoseSettings
    flow: FlowSettings
    smurf: SmurfSettings
    sfsnet: SfsnetSettings
    conv3d: Conv3dSettings
    lifter: LifterSettings
    gcn: GraphSettings
    mixformer: MixformerSettings
    checkpoint: UserPath | None
    finetune: bool
    fusion: FusionSettings
    breakdowns: Annotated[list[str], BeforeValidator(_as_list)] | None
    ntu_views: dict[Annotated[str, AfterValidator(str.upper)], str]
    demo: DemoSettings

    @field_validator("streams")
    @classmethod
    def _expanded(cls, names: list[str], known: ValidationInfo) -> list[str]:
        tagged = [key.rpartition("/")[2] for key in known.data.get("per_stream", {}) if "@" in key]
        if "variants" in names and not tagged:
            raise ValueError("`variants` are the entries of per_stream with an @tag; add some")
        return expand(it for name in names for it in (tagged if name == "variants" else [name]))

    @field_validator("fps")
    @classmethod
    def _keeps_the_keypoints_frames(cls, fps: float | None, known: ValidationInfo) -> float | None:
        if fps and known.data.get("keypoints"):
            raise ValueError(
                "your keypoints are for the videos' own frames, so unset one of the two"
            )
        return fps

    @field_validator("cache_read_only")
    @classmethod
    def _has_a_cache(cls, read_only: bool, known: ValidationInfo) -> bool:
        if read_only and not known.data.get("cache"):
            raise ValueError("it is for a shared cache; set `cache` to that folder, or unset this")
        return read_only

    @property
    def only_evaluates(self) -> bool:
        return self.checkpoint is not None and not self.finetune

    @property
    def has_pose_network(self) -> bool:
        """In PyTorch, as BlazePose is not."""
        return self.pose.estimator != "blazepose" and not self.keypoints

    @property
    def sfsnet_file(self) -> Path:
        return self.sfsnet.checkpoint or Outputs(self.out).sfsnet.weights

    def footage(self, path: Path, start: float | None = None, end: float | None = None) -> Footage:
        return Footage(path, start, end, self.fps, self.max_clip_seconds, self.decoder_timeout)

    def recogniser(self, stream: str, split: str = "", brought: Tree | None = None) -> Recogniser:
        """Its section, under what a checkpoint has `brought`, under its entries of `per_stream`."""
        own: Recogniser = getattr(self, section_of(stream))
        for changes in filter(None, [brought, *self.changes_to(stream, split)]):
            own = own.model_validate(merge(own.model_dump(), changes))
        return own

    def changes_to(self, stream: str, split: str) -> list[Tree]:
        """The entries of `per_stream` that name it, the narrowest last."""
        entries = []
        for key, changes in self.per_stream.items():
            its_split, _, name = key.rpartition("/")
            streams = expand([name])
            if its_split in ("", split) and {stream, untagged(stream)} & set(streams):
                entries.append(("@" in name, -len(streams), its_split, changes))
        return [entry[-1] for entry in sorted(entries, key=lambda entry: entry[:3])]

    def layout_named(self, name: str) -> Layout:
        if name in self.layouts:
            return self.layouts[name].as_layout()
        if name not in LAYOUTS:
            raise SbfpipeError(
                f"There is no joint layout '{name}'. Choose from "
                f"{', '.join([*LAYOUTS, *self.layouts])}, or define it under `layouts`."
            )
        return LAYOUTS[name]


def section_of(stream: str) -> str:
    if is_conv3d(stream):
        return "conv3d"
    return "gcn" if StreamName.parse(stream).network in GCNS else "mixformer"
