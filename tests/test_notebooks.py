"""The Python interface as the README and the example notebook use it."""

import ast
import base64
import io
import re

import nbformat
import numpy as np
import PIL.Image
import pytest
import torch
from drawn_run import CLIPS, LABELS, ROOT
from torch.utils.data import DataLoader

import sbfpipe

WAVE = next(iter(CLIPS))


@pytest.fixture
def checkout(finished, tmp_path):
    """A folder in which the drawn run stands for that of `make demo`."""
    (demo := tmp_path / "results/demo").mkdir(parents=True)
    for part in finished.out.iterdir():
        (demo / part.name).symlink_to(part)
    (demo / "demo_videos").symlink_to(finished.data)
    (tmp_path / "examples").mkdir()
    return tmp_path


def shown(source, names):
    """Runs a cell, and returns what a notebook would show of it."""
    *statements, last = ast.parse(source).body
    exec(compile(ast.Module(statements, []), "cell", "exec"), names)
    value = eval(compile(ast.Expression(last.value), "cell", "eval"), names)
    return value._repr_html_() if hasattr(value, "_repr_html_") else repr(value)


def picture_in(html):
    return PIL.Image.open(io.BytesIO(base64.b64decode(re.search('base64,(.*?)"', html)[1])))


def test_the_readmes_python_lines(checkout, monkeypatch):
    monkeypatch.chdir(checkout)
    [block] = re.findall("```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    assert shown(block, {}) == repr(LABELS["throw"])


def test_the_example_notebook(checkout, monkeypatch):
    monkeypatch.chdir(checkout / "examples")
    notebook, names = nbformat.read(ROOT / "examples/tour.ipynb", 4), {}
    nbformat.validate(notebook)
    outputs = [shown(cell.source, names) for cell in notebook.cells if cell.cell_type == "code"]
    still, moving, extracted = (picture_in(html) for html in outputs if "<img" in html)
    assert still.size == extracted.size == (5 * 224, 244) and moving.n_frames == 24
    assert "label='=throw'" in outputs[-1]


def test_a_clip_shows_its_label_as_text_also_without_its_video(run):
    clip = sbfpipe.open_cache(run.out)[WAVE]
    clip.footage.path.unlink()
    html = clip._repr_html_()
    assert "&lt;b&gt;wave" in html and picture_in(html).width == 4 * 224


def test_the_table_has_a_row_for_each_clip(finished):
    table = sbfpipe.open_cache(finished.out).table()
    assert set(table.index) == set(CLIPS) and (table["split1"] == "test").sum() == 6
    row = table.loc[WAVE]
    assert (row.label, row.frames, row.width, row.coverage) == (LABELS["wave"], 24, 320, 1)


def test_one_new_video_is_extracted_as_the_workflow_would(finished):
    cached = sbfpipe.open_cache(finished.out)[WAVE]
    new = sbfpipe.extract(cached.footage.path, like=finished.out / "bundles/split1")
    np.testing.assert_array_equal(new.keypoints, cached.keypoints)
    assert new.box == cached.box and (new.body == cached.body).mean() > 0.999
    bare = sbfpipe.extract(cached.footage.path, pose={"detector": "blazepose"})
    with pytest.raises(sbfpipe.SbfpipeError, match="need a trained SFSNet"):
        _ = bare.body


def test_the_data_set_works_in_spawned_workers_and_augments_anew(finished):
    cache = sbfpipe.open_cache(finished.out)
    test, train = cache.dataset(part="test"), cache.dataset("ctrgcn_B", part="train")
    [(volumes, labels)] = DataLoader(test, 6, num_workers=1, multiprocessing_context="spawn")
    torch.testing.assert_close(volumes[5], test[5][0])
    assert volumes.shape == (6, 19, 12, 40, 40)
    assert [test.classes[label] for label in labels] == [cache[it].label for it in test.ids]
    loader = DataLoader(train, 6, num_workers=2)
    first, second = (torch.cat([inputs for inputs, _ in loader]) for _ in range(2))
    assert first.shape == (12, 5, 16, 17, 1) and not torch.allclose(first, second)
    assert cache.dataset("ctrgcn_joint")[0][0].shape[-1] == 2  # no training has dropped the second
