"""The clip table: what every source of videos is turned into."""

from dataclasses import dataclass, field
from typing import Any, Literal, Self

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
    label: str
    group: str = ""  # subject or source; empty when the clip stands alone

    @property
    def unit(self) -> str:
        """Shared by the clips that must stay on one side of a split. "Ann" and "ann" do."""
        return f"group {self.group.casefold()}" if self.group else f"clip {self.id}"


@dataclass(frozen=True)
class ClipTable:
    clips: list[ClipRow]
    splits: dict[str, Split] = field(default_factory=dict)

    @property
    def classes(self) -> list[str]:
        return sorted({clip.label for clip in self.clips})

    def part(self, split: str, role: Role) -> list[ClipRow]:
        roles = self.splits[split]
        return [clip for clip in self.clips if roles.get(clip.id) == role]

    def to_json(self) -> dict[str, Any]:
        rows = [[clip.id, clip.path, clip.label, clip.group] for clip in self.clips]
        return {"clips": rows, "splits": self.splits}

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Self:
        return cls([ClipRow(*row) for row in content["clips"]], content["splits"])
