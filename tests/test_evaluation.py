import numpy as np
import pytest
from scipy.special import softmax

from sbfpipe.errors import SbfpipeError
from sbfpipe.evaluation.fusion import combine, fit_weights
from sbfpipe.evaluation.metrics import measure
from sbfpipe.evaluation.scores import Scores, join
from sbfpipe.files import write_csv


def stream(labels, skill, confidence, generator):
    logits = generator.standard_normal((len(labels), 10)) + skill * np.eye(10)[labels]
    return softmax(confidence * logits, axis=1)


def test_calibration_tames_a_weak_overconfident_stream():
    generator = np.random.default_rng(0)
    labels = generator.integers(10, size=3100)
    streams = np.stack([stream(labels, 2, 1, generator), stream(labels, 0.7, 6, generator)])
    weights = fit_weights(streams[:, :100], labels[:100])

    def accuracy(scores):
        return (scores.argmax(axis=1) == labels)[100:].mean()

    assert accuracy(streams.mean(axis=0)) < accuracy(streams[0]) - 0.1
    assert accuracy(combine(streams, weights, "calibrated")) > accuracy(streams[0])


@pytest.mark.parametrize("clips", [0, 3])
def test_with_hardly_any_validation_clips_the_streams_count_alike(clips):
    generator = np.random.default_rng(0)
    labels = np.arange(clips)
    weights = fit_weights(np.stack([stream(labels, s, 1, generator) for s in (2, 1, 1.5)]), labels)
    assert weights.max() / weights.min() < 1.5


def test_scores_are_joined_on_id_and_unequal_sets_refused(tmp_path):
    first = Scores(["a", "é"], np.array([[1.0, 0], [0, 1]]), ["x", "y"])
    Scores(["é", "a"], np.array([[0.75, 0.25], [0.5, 0.5]]), ["y", "x"]).write(tmp_path / "s.h5")
    joined = join([first, Scores.read(tmp_path / "s.h5")], ["one", "two"])
    assert joined[1].tolist() == [[0.5, 0.5], [0.25, 0.75]]
    for other in (
        Scores(["a", "c"], first.values, ["x", "y"]),
        Scores(first.ids, first.values, ["x", "z"]),
    ):
        with pytest.raises(SbfpipeError, match="same clips and classes"):
            join([first, other], ["one", "two"])


def test_unscored_clips_and_unseen_classes_count_as_wrong():
    scores = Scores(["1", "2", "3"], np.array([[0.9, 0.1], [0.8, 0.2], [0.6, 0.4]]), ["x", "y"])
    result = measure(scores, {"1": "x", "2": "y", "3": "new", "unreadable": "x"})
    assert (result["top1"], result["top5"]) == (0.25, 0.5)
    assert result["mean_class_accuracy"] == pytest.approx(0.5 / 3)
    assert result["top1_interval"] == pytest.approx([0.0456, 0.6994], abs=1e-4)


def test_a_split_with_no_scored_clip_measures_zero():
    assert measure(Scores([], np.zeros((0, 2)), ["x", "y"]), {"1": "x"})["top1"] == 0


def test_text_never_becomes_a_spreadsheet_formula(tmp_path):
    write_csv(tmp_path / "t.csv", ["a"], [["=1+1", "-1+A2", "-1", -0.5, "x=y"]])
    assert (tmp_path / "t.csv").read_text() == "a\n'=1+1,'-1+A2,-1,-0.5,x=y\n"
