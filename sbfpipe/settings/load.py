"""Lay the preset and the user's changes over the defaults, and validate the result."""

import difflib
from collections.abc import Iterable, Mapping
from functools import reduce
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from sbfpipe.errors import SbfpipeError
from sbfpipe.settings.schema import Settings, section_of
from sbfpipe.settings.streams import expand
from sbfpipe.settings.trees import Tree, merge


def shipped(folder: str) -> Path:
    """`config`, `envs` or `workflow`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / folder if (package / folder).is_dir() else package.parent / folder


def load_settings(changes: Mapping[str, Any] | None = None) -> Settings:
    changes = changes or {}
    config = shipped("config")
    defaults = read_yaml(config / "config.yaml")
    presets = {file.stem: file for file in (config / "presets").glob("*.yaml")}
    preset = str(changes.get("preset", defaults["preset"])).lower()
    if preset not in presets:
        raise SbfpipeError(
            f"There is no preset '{preset}'. Choose from: {', '.join(sorted(presets))}."
        )
    if "data" in changes and changes["data"] == "":
        raise SbfpipeError("data is empty. Give a folder or a manifest, or omit it for the demo.")
    demo = read_yaml(config / "demo.yaml") if changes.get("data") is None else {}
    layers = demo.pop("under_the_preset", {}), _read_preset(presets[preset]), demo
    tree = reduce(merge, [*layers, {**changes, "preset": preset}], defaults)
    if tree["out"] in (None, ""):
        data = Path(str(tree["data"] or "demo")).expanduser().resolve()
        name = f"{data.parent.name}-{data.stem}" if data.is_file() else data.name
        tree["out"] = Path("results", name)
    try:
        settings = Settings.model_validate(tree)
    except ValidationError as error:
        raise _refusal(error, defaults) from None
    _check_per_stream(settings, defaults)
    return settings


def _read_preset(file: Path) -> Tree:
    tree = read_yaml(file)
    parent = tree.pop("extends", None)
    return merge(_read_preset(file.with_stem(parent)), tree) if parent else tree


def read_yaml(path: Path) -> Tree:
    try:
        tree = yaml.safe_load(path.read_bytes()) or {}
    except (OSError, yaml.YAMLError) as error:
        raise SbfpipeError(f"{path} cannot be read as YAML: {error}") from error
    if not isinstance(tree, dict):
        raise SbfpipeError(f"{path} must hold 'name: value' lines, as config/config.yaml does.")
    return tree


def parse_assignments(assignments: Iterable[str]) -> Tree:
    """`a.b=1` to `{"a": {"b": "1"}}`. Values stay text until the schema converts them."""
    tree: Tree = {}
    for assignment in assignments:
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if not (name and equals):
            raise SbfpipeError(f"'{assignment}' must read name=value, as in gcn.frames=32.")
        value: Any = None if text == "null" else text
        if text.startswith("[") and text.endswith("]"):
            value = text[1:-1]
        for key in reversed(name.split(".")):
            value = {key: value}
        tree = merge(tree, value)
    return tree


def _check_per_stream(settings: Settings, defaults: Tree) -> None:
    for key in settings.per_stream:
        split, _, name = key.rpartition("/")
        try:
            for stream in expand([name]):
                settings.recogniser(stream, split)
        except ValidationError as error:
            raise _refusal(error, defaults[section_of(stream)], f"per_stream.{key}.") from None
        except ValueError as error:
            raise SbfpipeError(f"per_stream: {error}") from None
    defined = expand(key.rpartition("/")[2] for key in settings.per_stream)
    for stream in settings.streams:
        if "@" in stream and stream not in defined:
            raise SbfpipeError(f"Nothing sets {stream} apart. Give its settings under per_stream.")


def _refusal(error: ValidationError, defaults: Tree, prefix: str = "") -> SbfpipeError:
    lines = [prefix + _explain(problem, defaults) for problem in error.errors()]
    return SbfpipeError("\n  ".join(["These settings cannot be used:", *lines]))


def _explain(problem: Mapping[str, Any], defaults: Tree) -> str:
    *sections, key = [str(part) for part in problem["loc"]] or [""]
    name = ".".join([*sections, key])
    if problem["type"] != "extra_forbidden":
        cause, given = problem["msg"].removeprefix("Value error, "), problem["input"]
        return f"{name}: {cause}" + ("" if isinstance(given, dict) else f" (got {given!r})")
    for section in sections:
        defaults = defaults.get(section, {})
    if close := difflib.get_close_matches(key, defaults, n=1):
        return f"{name}: no such setting; did you mean {'.'.join([*sections, close[0]])}?"
    return f"{name}: no such setting" + (f"; those here are {', '.join(defaults)}" * bool(defaults))
