"""The text files of NTU RGB+D and UAV-Human, which nest frames, bodies and joints."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sbfpipe.arrays import Floats
from sbfpipe.errors import ClipError

_MOST_BYTES = 200_000_000  # of one clip's file: about 20 minutes of two persons in NTU's format
_MOST_BODIES = 100  # in one frame
_NTU_FIELDS = 12


class _Body(NamedTuple):
    frame: int
    position: int  # among the frame's bodies
    id: str


def read_clip_text(file: Path) -> str:
    try:
        if file.stat().st_size > _MOST_BYTES:
            raise ClipError(file, f"is over {_MOST_BYTES // 10**6} MB; cut it into clips")
        return file.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ClipError(file, f"cannot be read ({error.strerror})") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise malformed(file, line, "this is not UTF-8 text") from error


def malformed(file: Path, line: int, cause: str) -> ClipError:
    return ClipError(file, f"line {line}: {cause}; replace the file with a whole copy")


def read_uav_human(file: Path) -> Floats:
    """(persons, T, 17, 2), with the bodies in the file's order."""
    frames, bodies, points = _parse(file, joints=17, least_fields=2)
    persons = max((body.position + 1 for body in bodies), default=0)
    keypoints = np.zeros((persons, frames, 17, 2))
    keypoints[[body.position for body in bodies], [body.frame for body in bodies]] = points[..., :2]
    return keypoints


def read_ntu(file: Path, persons: int) -> Floats:
    """(persons, T, 25, 3), in metres. Those who move most come first, as NTU's authors chose them.

    The Kinect takes furniture for people, and gives a new id to somebody whom it had lost. So a
    track joins the first slot that is free in all its frames.
    """
    frames, bodies, points = _parse(file, joints=25, least_fields=_NTU_FIELDS)
    points = np.nan_to_num(points[..., :3], posinf=0, neginf=0)
    tracks: dict[tuple[str, int], list[int]] = defaultdict(list)
    for row, body in enumerate(bodies):
        # Converted files may give everybody in a frame the same id.
        twins = sum(other.id == body.id for other in bodies[row - body.position : row])
        tracks[body.id, twins].append(row)
    keypoints = np.zeros((persons, frames, 25, 3))
    for rows in sorted(tracks.values(), key=lambda rows: -len(rows) * points[rows].var(0).sum()):
        times = [bodies[row].frame for row in rows]
        if (free := next((slot for slot in keypoints if not slot[times].any()), None)) is not None:
            free[times] = points[rows]
    return keypoints


def _parse(file: Path, joints: int, least_fields: int) -> tuple[int, list[_Body], Floats]:
    """The number of frames, each body of each frame, and their (bodies, joints, fields)."""
    all_lines = read_clip_text(file).split("\n")
    numbers = [number for number, line in enumerate(all_lines, 1) if line.strip()]
    lines = [all_lines[number - 1] for number in numbers]

    def count_at(index: int, what: str, most: int) -> int:
        if index >= len(lines):
            raise malformed(file, numbers[-1] if lines else 1, f"the file ends before {what}")
        text = lines[index].strip()
        if not (text.isdecimal() and len(text) < 10 and int(text) <= most):
            raise malformed(file, numbers[index], f"expected {what}, found {text[:40]!r}")
        return int(text)

    frames, index = count_at(0, "the number of frames", 10**9), 1
    bodies, joint_rows = [], list[int]()
    for frame in range(frames):
        where = f"frame {frame + 1} of {frames}"
        count, index = count_at(index, f"the number of bodies in {where}", _MOST_BODIES), index + 1
        for position in range(count):
            if (found := count_at(index + 1, f"the number of joints in {where}", 10**9)) != joints:
                raise malformed(file, numbers[index + 1], f"expected {joints} joints, not {found}")
            bodies.append(_Body(frame, position, lines[index].split()[0]))
            joint_rows += range(index + 2, index + 2 + joints)
            if (index := index + 2 + joints) > len(lines):
                raise malformed(file, numbers[-1], f"the file ends in the middle of {where}")
    if index < len(lines):
        raise malformed(file, numbers[index], f"more follows the {frames} frames that it declares")
    if not bodies:
        return frames, [], np.zeros((0, joints, least_fields))

    fields = max(least_fields, len(lines[joint_rows[0]].split()))
    if (points := _numbers([lines[row] for row in joint_rows], fields)) is None:
        row = next(row for row in joint_rows if _numbers([lines[row]], fields) is None)
        cause = f"expected a joint's {fields} numbers, found {lines[row].strip()[:60]!r}"
        raise malformed(file, numbers[row], cause)
    return frames, bodies, points.reshape(len(bodies), joints, fields)


def _numbers(lines: list[str], fields: int) -> Floats | None:
    try:
        table = np.loadtxt(lines, comments=None, ndmin=2)
    except ValueError:
        return None
    return table if table.shape[1] == fields else None
