"""The cache as notebooks see it. Only `Cache.dataset` needs torch."""

import difflib
import os
from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from sbfpipe.cache.entries import METADATA, Entries
from sbfpipe.cache.store import Store
from sbfpipe.clips import Clip, Origin
from sbfpipe.errors import NotExtractedError, SbfpipeError
from sbfpipe.files import read_json
from sbfpipe.outputs import Outputs, run_settings
from sbfpipe.pose.skeletons import Skeletons
from sbfpipe.sfsnet.maps import Maps
from sbfpipe.video.footage import Footage

if TYPE_CHECKING:
    import pandas as pd

    from sbfpipe.datasets.table import ClipRow, ClipTable
    from sbfpipe.settings.schema import Settings
    from sbfpipe.streams.dataset import ClipDataset


def open_cache(out: str | os.PathLike[str]) -> Cache:
    """The clips of a run, by id. `out` is its output folder, or the `cache` folder in it."""
    store = Store.open(os.fspath(out))
    if not store.skeletons.folder.joinpath(METADATA).exists():
        raise SbfpipeError(
            f"{store.folder} has no index of clips. Give the output folder of a run that has "
            "finished its skeletons; a shared cache is read through those that use it."
        )
    return Cache(store)


class Cache(Mapping[str, Clip]):
    """Holds the clips whose status in clips.csv is `ok`."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._keys = store.skeletons.read_index()
        self._indexes: dict[Path, dict[str, str]] = {}

    def __getitem__(self, clip_id: str) -> Clip:
        if clip_id not in self._keys:
            close = difflib.get_close_matches(str(clip_id), self._keys, n=1)
            hint = f"; did you mean '{close[0]}'?" if close else "."
            raise KeyError(f"There is no clip '{clip_id}' with status ok in clips.csv{hint}")
        origin = Origin(
            partial(self.read_maps, clip_id),
            partial(self.read_lifted, clip_id),
            partial(self._about, clip_id),
        )
        return Clip(clip_id, self._store.read_skeletons(self._keys[clip_id]), origin)

    def __contains__(self, clip_id: object) -> bool:
        return clip_id in self._keys

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)

    def __repr__(self) -> str:
        return f"<Cache of {len(self)} clips in {self._store.folder}>"

    def table(self) -> pd.DataFrame:
        """One row a clip: its label, group and splits, and what was found in it. Reads no chunk."""
        import pandas as pd

        table, rows = self.clip_table, []
        for clip_id, key in self._keys.items():
            row, metadata = self._rows[clip_id], self._store.skeletons.metadata_of(key)
            (frames, persons, *_), about = metadata["shape"], metadata["attributes"]
            rows.append(
                {"label": row.label, "group": row.group}
                | {split: roles.get(clip_id, "") for split, roles in table.splits.items()}
                | {"frames": frames, "persons": persons, "fps": about["fps"]}
                | dict(zip(("width", "height"), about["video_size"], strict=True))
                | {"coverage": about["occupied_frames"] / frames, "path": row.path}
            )
        return pd.DataFrame(rows, pd.Index(list(self), name="id"))

    def dataset(
        self,
        stream: str = "sbfconv3d_joint",
        split: str | None = None,
        part: Literal["train", "val", "test"] | None = None,
        augment: bool | None = None,
    ) -> ClipDataset:
        """A stream's inputs and class numbers, with this run's settings. `split` is by default
        the first, `part` all clips, and only the training part is augmented."""
        from sbfpipe.streams.dataset import ClipDataset

        return ClipDataset(
            self, stream, split, part, part == "train" if augment is None else augment
        )

    @cached_property
    def clip_table(self) -> ClipTable:
        from sbfpipe.datasets.table import ClipTable

        if not (file := self._outputs.table).is_file():
            raise SbfpipeError(
                f"{file} is missing, and it has the labels and splits. Keep the cache in its "
                "output folder."
            )
        return ClipTable.from_json(read_json(file))

    @cached_property
    def settings(self) -> Settings:
        from sbfpipe.settings.load import load_settings

        return load_settings(run_settings(self._outputs))

    @property
    def _outputs(self) -> Outputs:
        return Outputs(self._store.folder.parent)

    @cached_property
    def _rows(self) -> dict[str, ClipRow]:
        rows = {row.id: row for row in self.clip_table.clips}
        if not rows.keys() >= self._keys.keys():
            raise SbfpipeError(f"The run in {self._outputs.root} is unfinished. Run it again.")
        return rows

    def _about(self, clip_id: str) -> tuple[str, Footage | None]:
        if not self._outputs.table.is_file():
            return "", None
        row, table = self._rows[clip_id], self.clip_table
        footage = Footage(Path(row.path), row.start, row.end, table.fps)
        return row.label, None if table.skeletons else footage

    def has(self, kind: Literal["maps", "lifted"], clip_id: str) -> bool:
        return self._keys[clip_id] in self._index(getattr(self._store, kind))

    def read_maps(self, clip_id: str) -> Maps:
        fix = "They need videos. Extract them with `sbfpipe run ... --until cache`."
        return self._store.read_maps(self._derived_key(self._store.maps, clip_id, "maps", fix))

    def read_lifted(self, clip_id: str) -> Skeletons:
        fix = "Lift them with `sbfpipe run ... --until cache --set streams=ctrgcn_joint3d`."
        key = self._derived_key(self._store.lifted, clip_id, "3D ones", fix)
        return self._store.read_skeletons(key, lifted=True)

    def _index(self, entries: Entries) -> dict[str, str]:
        if entries.folder not in self._indexes and (entries.folder / METADATA).exists():
            self._indexes[entries.folder] = entries.read_index()
        return self._indexes.get(entries.folder, {})

    def _derived_key(self, entries: Entries, clip_id: str, what: str, fix: str) -> str:
        if key := self._index(entries).get(self._keys[clip_id]):
            return key
        raise NotExtractedError(
            f"{self._store.folder} has skeletons but no {what} of '{clip_id}'. {fix}"
        )
