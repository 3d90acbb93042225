"""The clip table: what every source of clips is turned into."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from sbfpipe.errors import SbfpipeError
from sbfpipe.progress import log
from sbfpipe.settings.schema import Settings
from sbfpipe.video.footage import Footage

Role = Literal["train", "val", "test"]
Split = dict[str, Role]  # by clip id; a clip that the split does not use is left out

_ROLES: dict[str, Role] = {
    "train": "train", "training": "train",
    "val": "val", "valid": "val", "validation": "val",
    "test": "test", "testing": "test",
}  # fmt: skip


def parse_role(text: str) -> Role | None:
    return _ROLES.get(text.strip().lower())


@dataclass(frozen=True, slots=True)
class ClipRow:
    id: str
    path: str  # absolute
    label: str  # empty in a data set without labels
    group: str = ""  # subject or source; empty when the clip stands alone
    start: float | None = None  # seconds, of a clip that is cut from a longer recording
    end: float | None = None
    kin: str = ""  # the unit of other clips, where they show the same thing

    @property
    def is_cut(self) -> bool:
        return self.start is not None or self.end is not None

    @property
    def unit(self) -> str:
        """Shared by the clips that must stay on one side of a split. "Ann" and "ann" do."""
        return self.kin or (f"group {self.group.casefold()}" if self.group else f"clip {self.id}")

    def footage(self, settings: Settings) -> Footage:
        return settings.footage(Path(self.path), self.start, self.end)


class SkeletonFormat(NamedTuple):
    name: str
    layout: str
    axes: int

    @property
    def is_archive(self) -> bool:
        """Whether one file holds many clips."""
        return self.name in ("npz", "pyskl")


@dataclass(frozen=True)
class ClipTable:
    clips: list[ClipRow]
    splits: dict[str, Split] = field(default_factory=dict)
    skeletons: SkeletonFormat | None = None  # None for videos
    numbered_classes: list[str] = field(default_factory=list)  # where the data numbers them
    columns: dict[str, dict[str, str]] = field(default_factory=dict)  # a manifest's others, by id
    is_uav_human: bool = False
    same_footage: list[list[str]] = field(default_factory=list)  # ids of copies and overlaps
    fps: float | None = None  # the setting, for whoever reads the videos after the run
    notes: list[str] = field(default_factory=list)  # the reader's warnings

    @property
    def layout(self) -> str:
        return self.skeletons.layout if self.skeletons else "coco17"

    @property
    def axes(self) -> int:
        return self.skeletons.axes if self.skeletons else 2

    @property
    def classes(self) -> list[str]:
        return sorted({clip.label for clip in self.clips} - {""})

    def classes_by_number(self, count: int, file: Path) -> list[str]:
        """Names for the outputs of a peer's network or score file, which only numbers them."""
        known = self.numbered_classes or self.classes
        # An archive's last classes may simply have no clips in it.
        if len(known) < count and self.skeletons and self.skeletons.is_archive:
            log.warning(f"{file} has {count} classes; the data's are taken for its first ones")
            return known + [f"class {number}" for number in range(len(known), count)]
        if len(known) != count:
            raise SbfpipeError(
                f"{file} has {count} classes, but the data has {len(known)}. "
                "Give the data set that it belongs to or, with a checkpoint, set finetune=true."
            )
        if not self.numbered_classes:
            log.warning(f"the classes of {file} are taken to be the data's, in sorted order")
        return known

    def part(self, split: str, role: Role) -> list[ClipRow]:
        roles = self.splits[split]
        return [clip for clip in self.clips if roles.get(clip.id) == role]

    def to_json(self) -> dict[str, Any]:
        rows = [[c.id, c.path, c.label, c.group, c.start, c.end, c.kin] for c in self.clips]
        return {**vars(self), "clips": rows}

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Self:
        clips = [ClipRow(*row) for row in content["clips"]]
        skeletons = SkeletonFormat(*content["skeletons"]) if content.get("skeletons") else None
        return cls(**{**content, "clips": clips, "skeletons": skeletons})
