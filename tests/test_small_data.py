"""What the default recipes do for a few hundred clips."""

import numpy as np
import pytest

from sbfpipe.datasets.table import ClipTable
from sbfpipe.pose.skeletons import Skeletons
from sbfpipe.settings.load import load_settings
from sbfpipe.sfsnet.maps import Maps
from sbfpipe.stages.starting_point import starting_point
from sbfpipe.streams.bystanders import has_interactions
from sbfpipe.streams.registry import create_stream
from sbfpipe.streams.stream import Source
from sbfpipe.training.checkpoints import save_checkpoint


def clip(frames_with_company):
    keypoints = np.random.default_rng(0).uniform(20, 200, (2, 12, 17, 2)).astype(np.float32)
    scores = np.ones((2, 12, 17), np.float32)
    scores[1, frames_with_company:] = 0
    return Skeletons(keypoints, scores, (320, 240), 30)


@pytest.mark.parametrize(
    ("classes", "expected"),
    [
        ({"walk": [12, 0, 0, 0], "sit": [12, 0, 0]}, False),
        ({"walk": [0] * 500, "hug": [12, 5, 0]}, True),
        ({"walk": [2] * 9}, False),  # passers-by
    ],
)
def test_one_class_that_takes_two_people_keeps_the_second(classes, expected):
    clips = [(lambda n=n: clip(n), label) for label, own in classes.items() for n in own]
    assert has_interactions(clips) == expected


def test_fine_tuning_on_interactions_brings_the_second_person_back(tmp_path):
    def start(has_company, **changes):
        settings = load_settings({"data": "x", "streams": "mstgcn_joint"} | changes)
        table = ClipTable([], {"split1": {}})
        return starting_point(
            settings, table, "split1", "mstgcn_joint", ["a", "b"], lambda: has_company
        )

    stream, network, classes = start(False)
    assert stream.settings.persons == 1
    file = tmp_path / "weights.safetensors"
    save_checkpoint(network, file, "mstgcn_joint", stream.settings, "coco17", classes)
    assert start(True, checkpoint=file, finetune=True)[0].settings.persons == 2


def shown(changes):
    """For each of many training examples: whether it has joints, scale, body and flow."""
    stream = create_stream("sbfconv3d_joint", load_settings(changes))
    maps = Maps(np.full((12, 19, 64, 8), 255, np.uint8), (0, 0, 220, 220))
    source, generator = Source.holding(clip(0), maps), np.random.default_rng(0)
    examples = [stream.training_example(source, generator) for _ in range(400)]
    assert (maps.packed == 255).all() and source.skeletons.scores[0].all()
    assert all(it["maps"].all() and it["joints"][0].all() for it in stream.test_examples(source))
    return np.array(
        [[it["joints"][..., 2].any(), *(it["maps"][0, 16:, 0, 0] > 0)] for it in examples]
    )


def test_training_leaves_out_the_skeleton_or_some_maps_but_never_all():
    present = shown({})
    np.testing.assert_allclose(present.mean(axis=0), [0.75] + [1 - 0.75 * 0.2] * 3, atol=0.06)
    assert present[~present[:, 0], 1:].all()


@pytest.mark.parametrize("changes", [{"preset": "base"}, {"conv3d": {"components": "b"}}])
def test_nothing_is_left_out_in_the_papers_recipe_or_without_the_skeleton(changes):
    assert shown(changes).all()
