"""Whether the user's keypoints fit their videos, before a run spends hours on finding out."""

from sbfpipe.datasets.checks import some
from sbfpipe.datasets.keypoints.index import KeypointIndex
from sbfpipe.datasets.table import ClipTable
from sbfpipe.errors import ClipError, SbfpipeError
from sbfpipe.settings.schema import Settings

_SAMPLE = 5


def keypoint_problems(table: ClipTable, settings: Settings) -> list[str]:
    """Matches all names, and tries a few clips in full. If all of those fail, that is an error."""
    from sbfpipe.pose.given import given_skeletons

    index = KeypointIndex(settings, table.clips)
    matched = [clip for clip in table.clips if clip in index]
    sample, problems = matched[:: max(1, len(matched) // _SAMPLE)][:_SAMPLE], []
    for clip in sample:
        try:
            given_skeletons(index.read(clip), clip.footage(settings), max_persons=1)
        except ClipError as error:
            problems.append(str(error))
    if len(problems) == len(sample):
        raise SbfpipeError(
            f"keypoints: none of the {len(sample)} clip(s) tried fits. {problems[0]}."
        )
    if unmatched := [clip.id for clip in table.clips if clip not in index]:
        problems.append(f"{len(unmatched)} clip(s) have no keypoints: {some(unmatched)}.")
    return problems
