"""What is known of the clips besides their labels, to break accuracy down by."""

import re

from sbfpipe.datasets.benchmarks import NTU_NAME
from sbfpipe.datasets.table import ClipTable
from sbfpipe.datasets.tables import column_name
from sbfpipe.errors import SbfpipeError
from sbfpipe.settings.schema import Settings

_MOST_VALUES = 20  # of a column that is not asked for by name
_NTU_NAME = re.compile(NTU_NAME, re.IGNORECASE)
_UNKNOWN = "(none)"


def breakdown_columns(table: ClipTable, settings: Settings) -> dict[str, dict[str, str]]:
    """By column, each clip's value. Values that differ only in letter case are one."""
    columns = {"view": _ntu_views(table, settings), **table.columns}
    columns["group"] = {clip.id: clip.group for clip in table.clips if clip.group}
    columns = {name: _spelt_alike(table, values) for name, values in columns.items() if values}
    if settings.breakdowns is None:
        return {k: v for k, v in columns.items() if 2 <= len(set(v.values())) <= _MOST_VALUES}
    names = list(map(column_name, settings.breakdowns))
    if unknown := [name for name in names if name not in columns]:
        raise SbfpipeError(
            f"breakdowns: {settings.data or 'the demo'} has no column '{unknown[0]}' with values. "
            + (f"Choose from: {', '.join(columns)}." if columns else "Add one to the manifest.")
        )
    return {name: columns[name] for name in names}


def _ntu_views(table: ClipTable, settings: Settings) -> dict[str, str]:
    views, names = settings.ntu_views, ((c.id, _NTU_NAME.search(c.id)) for c in table.clips)
    return {
        clip_id: views.get(
            f"C{name['camera']}R{name['take']}", views.get(f"C{name['camera']}", _UNKNOWN)
        )
        for clip_id, name in names
        if name
    }


def _spelt_alike(table: ClipTable, values: dict[str, str]) -> dict[str, str]:
    first: dict[str, str] = {}
    typed = ((clip.id, values.get(clip.id, _UNKNOWN)) for clip in table.clips)
    return {clip_id: first.setdefault(value.casefold(), value) for clip_id, value in typed}
