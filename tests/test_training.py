import numpy as np
import pytest
import torch

from sbfpipe.errors import SbfpipeError
from sbfpipe.hardware import choose_hardware
from sbfpipe.settings.load import load_settings
from sbfpipe.training.loop import train


def fit_line(workers=0, seed=0, **changes):
    changes = {"epochs": 2, "min_steps": 150, "learning_rate": 0.1, "weight_decay": 0} | changes
    recipe = load_settings({"data": "x", "gcn": {"training": changes}}).gcn.training
    torch.manual_seed(0)
    line = torch.nn.Linear(1, 1)

    def draw(index, generator):
        return {"x": np.float32([index / 20 - 1 + generator.normal(0, 0.1)])}

    def loss_of(batch):
        return (line(batch["x"]) - (3 * batch["x"] - 1)).square().mean()

    curve = train(
        line, loss_of, draw, range(40), recipe, choose_hardware("cpu", "float32"), seed, workers
    )
    return [line.weight.item(), line.bias.item()], curve


@pytest.mark.parametrize("optimiser", ["adamw", "sgd"])
def test_a_small_set_trains_for_min_steps_on_a_warm_cosine(optimiser):
    weights, curve = fit_line(optimiser=optimiser)
    rates = [epoch.learning_rate for epoch in curve]
    assert weights == pytest.approx([3, -1], abs=0.05)
    assert len(curve) == 75
    assert max(rates) == pytest.approx(0.1) and rates[0] < 0.01 and rates[-1] < 0.001


def test_hdbns_schedule_rises_by_epoch_and_falls_at_its_milestones():
    _, curve = fit_line(
        optimiser="nesterov", epochs=9, min_steps=0, warmup_epochs=5, milestones=[6, 8]
    )
    rates = [0.02, 0.04, 0.06, 0.08, 0.1, 0.1, 0.01, 0.01, 0.001]
    assert [epoch.learning_rate for epoch in curve] == pytest.approx(rates)


def test_the_seed_decides_the_result_and_loader_processes_do_not():
    assert fit_line()[0] == fit_line(workers=2)[0] != fit_line(seed=1)[0]


def test_divergence_is_an_error():
    with pytest.raises(SbfpipeError, match="Lower learning_rate"):
        fit_line(optimiser="sgd", learning_rate=1e20)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_asking_for_a_gpu_that_is_not_there_is_an_error():
    with pytest.raises(SbfpipeError, match="sees no GPU"):
        choose_hardware("cuda")


def test_bfloat16_is_not_emulated(monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    assert choose_hardware("cpu").dtype == torch.float32
