"""Which clips the demo data set holds. Standard library only, so a workflow can list them fast."""

from dataclasses import dataclass

ACTIONS: tuple[str, ...] = (
    "wave",
    "squat",
    "jump",
    "kick",
    "throw",
    "mime_throw",
    "swing_bat",
    "mime_swing",
)

# A mime repeats its original take for take, without the object: no skeleton tells them apart.
MIMED_ACTIONS: dict[str, str] = {"mime_throw": "throw", "mime_swing": "swing_bat"}


@dataclass(frozen=True)
class DemoClip:
    """Everything that determines one clip. `seed` is shared by the whole data set."""

    action: str
    subject: int
    take: int
    seed: int

    def __post_init__(self) -> None:
        if self.action not in ACTIONS:
            raise ValueError(f"unknown action {self.action!r}; choose from {', '.join(ACTIONS)}")
        if min(self.subject, self.take, self.seed) < 0:
            raise ValueError(f"subject, take and seed must not be negative, got {self}")

    @property
    def id(self) -> str:
        return f"{self.action}/{self.group}_take{self.take}"

    @property
    def group(self) -> str:
        return f"subject{self.subject}"


def demo_clips(seed: int, subjects: int, takes: int) -> list[DemoClip]:
    """List every action by every subject, with subjects and takes numbered from 1."""
    return [
        DemoClip(action, subject, take, seed)
        for action in ACTIONS
        for subject in range(1, subjects + 1)
        for take in range(1, takes + 1)
    ]
