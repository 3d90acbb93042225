"""The training loop when it is interrupted, and when several processes share it."""

import logging
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn

from sbfpipe.errors import SbfpipeError
from sbfpipe.hardware import choose_hardware
from sbfpipe.pose.skeletons import Skeletons
from sbfpipe.settings.load import load_settings
from sbfpipe.streams.registry import create_stream
from sbfpipe.streams.stream import Source
from sbfpipe.training import resume as resume_module
from sbfpipe.training import team
from sbfpipe.training.loop import train
from sbfpipe.training.recogniser import new_network, score_clips, train_recogniser
from sbfpipe.training.resume import Resume

CPU = choose_hardware("cpu", "float32")


class KilledError(Exception):
    pass


def fit(layers, resume=None, dies_at=None, **changes):
    """Six epochs of five steps. Returns the weights, the curve and the steps that were run."""
    changes = {"epochs": 6, "min_steps": 0, "batch_size": 7, "learning_rate": 0.05} | changes
    recipe = load_settings({"data": "x", "gcn": {"training": changes}}).gcn.training
    torch.manual_seed(0)
    network, steps = nn.Sequential(nn.Conv2d(2, 8, 3), *layers(), nn.Conv2d(8, 1, 2)), []

    def draw(index, generator):
        return {"x": np.float32(index / 40 + generator.normal(0, 1, (2, 4, 4)))}

    def loss_of(batch):
        if (step := int(batch["step"])) == dies_at:
            raise KilledError
        steps.append(step)
        return (network(batch["x"]).flatten() - batch["x"].mean(dim=(1, 2, 3))).square().mean()

    curve = train(network, loss_of, draw, range(40), recipe, CPU, 0, resume=resume)
    return network.state_dict(), [epoch[:3] for epoch in curve], steps


def random_layers():
    return nn.BatchNorm2d(8), nn.Dropout(0.3)


def plain_layers():
    return [nn.Tanh()]


@pytest.fixture(autouse=True)
def save_every_epoch(monkeypatch):
    monkeypatch.setattr(resume_module, "_WORK_FOR_EACH_SAVE", 0)


@pytest.mark.parametrize("optimiser", ["adamw", "muon", "nesterov"])
def test_an_interrupted_training_goes_on_from_its_last_epoch_to_the_same_bits(tmp_path, optimiser):
    run = partial(fit, random_layers, optimiser=optimiser)
    weights, curve, _ = run()
    for step in (3, 12, 23):
        with pytest.raises(KilledError):
            run(Resume(tmp_path, "key"), dies_at=step)
    for steps in (list(range(20, 30)), []):
        resumed = run(Resume(tmp_path, "key"))
        torch.testing.assert_close(resumed[0], weights, atol=0, rtol=0)
        assert resumed[1:] == (curve, steps)


def test_another_trainings_state_and_a_damaged_one_are_not_used(tmp_path, caplog):
    fit(plain_layers, first := Resume(tmp_path, "first"))
    assert len(fit(plain_layers, Resume(tmp_path, "second"))[2]) == 30
    first.file.write_bytes(first.file.read_bytes()[:500])
    with caplog.at_level(logging.WARNING):
        assert len(fit(plain_layers, first)[2]) == 30
    assert "is damaged" in caplog.text
    first.discard_others()
    assert list(tmp_path.iterdir()) == [first.file]


def source(seed):
    keypoints = np.random.default_rng(seed).uniform(20, 200, (1, 12, 17, 2)).astype(np.float32)
    return Source(Skeletons(keypoints, np.ones_like(keypoints[..., 0]), (320, 240), 30))


def in_a_team(folder):
    """A batch of 7 is shared unequally."""
    torch.set_num_threads(1)
    resume_module._WORK_FOR_EACH_SAVE = 0
    results = {"plain": fit(plain_layers, optimiser="sgd"), "whole": fit(random_layers)}
    with pytest.raises(KilledError):
        fit(random_layers, Resume(folder, "key"), dies_at=10)
    team.gathered(None)  # the state is on disk
    results["resumed"] = fit(random_layers, Resume(folder, "key"))
    short = {"frames": 8, "training": {"epochs": 2, "min_steps": 0, "batch_size": 4}}
    settings = load_settings(dict.fromkeys(["conv3d", "gcn", "mixformer"], short))
    sources = [partial(source, seed) for seed in range(5)]
    for name in ("poseconv3d_limb", "ctrgcn_joint", "tdgcn_bone", "mstgcn_joint", "mixformer_k2"):
        stream = create_stream(name, settings)
        network, examples = new_network(stream, 5, 0), list(zip(sources, range(5), strict=True))
        train_recogniser(stream, network, examples, stream.settings.training, CPU, 0)
        scores = score_clips(stream, network, sources, 5, CPU)
        results[name] = stream.settings.model_dump(), network.state_dict(), torch.tensor(scores)
    torch.save(results, folder / f"{team.rank()}.pt")
    team.gathered(None)
    if team.rank() == 1:
        raise SbfpipeError("The second one's own error.")


@pytest.fixture(scope="module")
def members(tmp_path_factory):
    folder = tmp_path_factory.mktemp("team")
    with pytest.raises(SbfpipeError, match="second one's own error"):
        team.run_together(partial(in_a_team, folder), 2, on_cards=False)
    return [torch.load(folder / f"{rank}.pt") for rank in range(2)]


def test_two_processes_make_the_update_of_one(members):
    weights, curve, _ = fit(plain_layers, optimiser="sgd")
    for member in members:
        torch.testing.assert_close(member["plain"][0], weights, atol=1e-6, rtol=0)
        np.testing.assert_allclose(member["plain"][1], curve, rtol=1e-5)
    assert curve[-1][1] < curve[0][1] / 2


def test_a_team_resumes_to_the_same_bits_and_ends_with_one_network(members):
    for member in members:
        torch.testing.assert_close(member["resumed"][0], members[0]["whole"][0], atol=0, rtol=0)
        assert member["resumed"][2] == list(range(10, 30))


@pytest.mark.parametrize("name", ["poseconv3d_limb", "tdgcn_bone", "mixformer_k2"])
def test_a_team_scores_every_clip_in_order(members, name):
    settings, weights, scores = members[1][name]
    own = load_settings().recogniser(name).model_validate(settings)
    stream = create_stream(name, load_settings(), own)
    (network := stream.network(5)).load_state_dict(weights)
    alone = score_clips(stream, network, [partial(source, seed) for seed in range(5)], 5, CPU)
    np.testing.assert_allclose(scores, alone, atol=1e-5)
