"""Settings before they are validated: nested dictionaries."""

from collections.abc import Mapping
from typing import Any

Tree = dict[str, Any]


def merge(base: Mapping[str, Any], overlay: Mapping[str, Any]) -> Tree:
    merged = dict(base)
    for key, value in overlay.items():
        both_sections = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = merge(merged[key], value) if both_sections else value
    return merged


def as_recorded(settings: Tree) -> Tree:
    """A run's or a bundle's. What it does not name, it was made without."""
    without = {"flow": {"ceiling": None}, "conv3d": {"skeleton_dropout": 0, "map_dropout": 0}}
    return merge(without, settings)
