"""One job extracts a batch of clips, and leaves a receipt that says what became of each."""

import zlib
from typing import Any, Literal, TypedDict

from sbfpipe.cache.entries import Entries
from sbfpipe.datasets.table import ClipRow, ClipTable
from sbfpipe.files import read_json, write_json
from sbfpipe.outputs import Outputs
from sbfpipe.progress import log

_MOST_CLIPS_A_BATCH = 256  # on average; loading the models costs as much as 15 short clips
_FEWEST_CLIPS_TO_SHARE = 32


class Outcome(TypedDict):
    status: Literal["ok", "no_person", "unreadable"]
    reason: str
    video: str  # the fingerprint of its footage; empty for skeleton data
    key: str  # of the skeletons' cache entry
    frames: int
    occupied_frames: int


def into_batches(table: ClipTable) -> dict[str, list[ClipRow]]:
    """By a hash of the id, so that a new video changes one batch and not all after it."""
    clips = table.clips
    if table.skeletons and table.skeletons.is_archive:  # each job would have to load all of it
        return {"1of1": clips}
    count = 1 if len(clips) < _FEWEST_CLIPS_TO_SHARE else 2
    while count * _MOST_CLIPS_A_BATCH < len(clips):
        count *= 2
    batches: list[list[ClipRow]] = [[] for _ in range(count)]
    for clip in clips:
        batches[zlib.crc32(clip.id.encode(errors="surrogatepass")) % count].append(clip)
    return {f"{number}of{count}": batch for number, batch in enumerate(batches, 1) if batch}


def write_receipt(outputs: Outputs, entries: Entries, batch: str, receipt: dict[str, Any]) -> None:
    write_json(outputs.receipt(entries.kind, batch), receipt)
    log.info(f"{entries.kind}: {len(entries.made)} computed, of {len(receipt)} clip(s)")
    entries.made.clear()


def read_outcomes(outputs: Outputs, table: ClipTable) -> dict[str, Outcome]:
    """What the pose stage made of each clip."""
    return read_receipts(outputs, "skeletons", table)


def read_receipts(outputs: Outputs, stage: str, table: ClipTable) -> dict[str, Any]:
    """The receipts of all batches, as one."""
    merged: dict[str, Any] = {}
    for batch in into_batches(table):
        merged |= read_json(outputs.receipt(stage, batch))
    return merged
