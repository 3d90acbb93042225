import pytest

from sbfpipe.datasets.columns import breakdown_columns
from sbfpipe.datasets.load import load_table
from sbfpipe.errors import SbfpipeError
from sbfpipe.evaluation.breakdowns import accuracy_by, difficulty
from sbfpipe.settings.load import load_settings


def columns(folder, rows, **changes):
    (folder / "m.csv").write_text("\n".join(rows))
    settings = load_settings({"data": folder / "m.csv", **changes})
    found = breakdown_columns(load_table(settings), settings)
    return {name: list(values.values()) for name, values in found.items()}


def test_any_column_with_a_few_values_breaks_accuracy_down(tmp_path):
    lights = ["Day", "day", "night", ""] * 6
    rows = ["path;label;Light Level;take;site"]
    rows += [f"{n:02}.mp4;{n % 2};{light};{n};lab" for n, light in enumerate(lights)]
    assert columns(tmp_path, rows) == {"lightlevel": ["Day", "Day", "night", "(none)"] * 6}
    assert list(columns(tmp_path, rows, breakdowns=["TAKE", "Light Level"])) == [
        "take",
        "lightlevel",
    ]
    with pytest.raises(SbfpipeError, match=r"no column 'angle'.*lightlevel, take, site"):
        columns(tmp_path, rows, breakdowns="angle")


def test_ntus_names_give_the_viewing_angle(tmp_path):
    names = [f"S001C00{camera}P001R00{take}A001_rgb" for camera in (1, 2, 3) for take in (1, 2)]
    rows = ["path,label", *(f"videos/{name}.avi,{n % 2}" for n, name in enumerate(names))]
    expected = ["45 degrees", "45 degrees", "side", "front", "front", "side"]
    assert columns(tmp_path, rows) == {"view": expected}
    assert columns(tmp_path, rows, ntu_views={"c001r002": "own"})["view"][:2] == [
        expected[0],
        "own",
    ]


def test_accuracy_by_value_and_the_papers_levels_of_difficulty():
    correct = {"s": {"a": True, "b": False, "c": True}}
    assert accuracy_by({"a": "y", "b": "y", "c": "x"}, correct) == [
        {"value": "x", "clips": 1, "top1": {"s": 1}},
        {"value": "y", "clips": 2, "top1": {"s": 0.5}},
    ]
    levels = [difficulty(right / 100) for right in (69, 70, 90, 91)]
    assert levels == ["hard", "medium", "medium", "easy"]
