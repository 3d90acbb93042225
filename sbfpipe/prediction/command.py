"""`sbfpipe predict`."""

import json
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sbfpipe.errors import ClipError, SbfpipeError
from sbfpipe.files import print_csv, write_csv, write_json
from sbfpipe.prediction.overlay import check_targets
from sbfpipe.prediction.predictor import Predictor, load, videos_in
from sbfpipe.prediction.results import SEGMENT_COLUMNS, prediction_rows
from sbfpipe.progress import log


@dataclass(frozen=True)
class Request:
    top: int
    window: float | None
    stride: float | None
    per_person: bool
    as_json: bool
    output: Path | None
    render: Path | None

    def run(self, bundle: Path, paths: Sequence[Path], changes: Mapping[str, Any]) -> bool:
        """Whether every video could be read."""
        if self.window is None and (self.stride is not None or self.per_person):
            raise SbfpipeError("--stride and --per-person need --window, in seconds.")
        if self.output and self.output.suffix.lower() not in (".csv", ".json"):
            raise SbfpipeError(f"{self.output} must end in .csv or .json.")
        videos = videos_in(paths)
        renders, predictor = self._renders(videos), load(bundle, **changes)
        work = self._classify if self.window is None else self._segment
        results, header, rows = work(predictor, videos, renders)
        if self.output and self.output.suffix.lower() == ".csv":
            write_csv(self.output, header, rows)
        elif self.output:
            write_json(self.output, results)
        if self.as_json:
            print(json.dumps(results, indent=1))
        elif self.window is not None and not self.output:
            print_csv(sys.stdout, header, rows)
        return all(result["status"] != "unreadable" for result in results)

    def _classify(
        self, predictor: Predictor, videos: list[Path], renders: Sequence[Path | None]
    ) -> tuple[list[dict[str, Any]], Sequence[str], list[list[Any]]]:
        found = []
        for prediction in predictor.each(videos, renders):
            found.append(prediction)
            if not self.as_json:
                print(prediction.as_text(self.top), flush=True)
        return [each.as_json(self.top) for each in found], *prediction_rows(found, self.top)

    def _segment(
        self, predictor: Predictor, videos: list[Path], renders: Sequence[Path | None]
    ) -> tuple[list[dict[str, Any]], Sequence[str], list[list[Any]]]:
        assert self.window is not None
        results, rows = [], []
        for video, render in zip(videos, renders, strict=True):
            try:
                found = predictor.segments(video, self.window, self.stride, self.per_person, render)
                is_empty = all(segment.label is None for segment in found)
                status, reason = ("no_person", "nobody was found") if is_empty else ("ok", "")
            except ClipError as error:
                found, status, reason = [], "unreadable", error.reason
            if reason:
                log.warning(f"{video}: {reason}")
            segments = [segment._asdict() for segment in found]
            results.append(
                {"video": str(video), "segments": segments, "status": status, "reason": reason}
            )
            rows += [[str(video), *segment] for segment in found]
        return results, SEGMENT_COLUMNS, rows

    def _renders(self, videos: list[Path]) -> Sequence[Path | None]:
        """In a folder, the videos keep their names and places relative to each other."""
        if self.render is None:
            return [None] * len(videos)
        targets = [self.render]
        if len(videos) > 1 or self.render.is_dir() or not self.render.suffix:
            if self.render.suffix.lower() == ".mp4":
                raise SbfpipeError(f"There are {len(videos)} videos. Give --render a folder.")
            places = [Path(os.path.normpath(video.absolute())) for video in videos]
            root = os.path.commonpath([place.parent for place in places])
            targets = [self.render / f"{place.relative_to(root)}.annotated.mp4" for place in places]
        check_targets(targets, videos)
        return targets
