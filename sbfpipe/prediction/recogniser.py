"""A bundle's streams and their fusion: skeletons and maps to class probabilities."""

from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from sbfpipe.arrays import Floats
from sbfpipe.evaluation.fusion import combine
from sbfpipe.extractors import Extractors
from sbfpipe.models.inference import for_inference
from sbfpipe.models.memory import Batcher
from sbfpipe.pose.skeletons import Skeletons
from sbfpipe.prediction.bundle import Bundle
from sbfpipe.settings.schema import Settings
from sbfpipe.settings.streams import uses_maps
from sbfpipe.sfsnet.maps import Maps
from sbfpipe.stages.stream_inputs import input_of
from sbfpipe.streams.registry import create_stream
from sbfpipe.streams.stream import Source, Stream
from sbfpipe.training.checkpoints import read_checkpoint
from sbfpipe.training.recogniser import probabilities


class Member(NamedTuple):
    stream: Stream
    network: nn.Module
    is_lifted: bool


def load_member(bundle: Bundle, settings: Settings, name: str) -> Member:
    checkpoint = read_checkpoint(bundle.stream_file(name), name)
    _, axes, is_lifted = input_of(name, bundle, settings)
    own = settings.recogniser(name, brought=checkpoint.settings)
    stream = create_stream(name, settings, own, checkpoint.layout, axes)
    with torch.random.fork_rng(devices=[]):  # the caller's random numbers stay as they were
        network = stream.network(len(bundle.classes))
    checkpoint.load_into(network, keep_head=True)
    return Member(stream, network.eval(), is_lifted)


class FusedRecogniser:
    """One instance serves any number of threads."""

    def __init__(self, bundle: Bundle, extractors: Extractors) -> None:
        self._bundle, self._extractors = bundle, extractors
        members = (load_member(bundle, extractors.settings, name) for name in bundle.weights)
        self._members = [
            it._replace(network=for_inference(it.network, extractors.hardware())) for it in members
        ]
        self.needs_maps = any(map(uses_maps, bundle.weights))
        self._batcher = Batcher("The recognisers", extractors.hardware().device)

    def __call__(self, skeletons: Skeletons, maps: Maps | None) -> Floats:
        """On a card, the threads take turns."""
        return self._batcher(1, lambda _: self._fused(skeletons, maps))[0]

    def _fused(self, skeletons: Skeletons, maps: Maps | None) -> Floats:
        lifts = any(member.is_lifted for member in self._members)
        lifted = Source(self._extractors.lifter()(skeletons)) if lifts else None
        plain = Source.holding(skeletons, maps)
        hardware = self._extractors.hardware()
        each = [
            probabilities(stream, network, [lifted if lifted and is_lifted else plain], hardware)
            for stream, network, is_lifted in self._members
        ]
        weights = np.array(list(self._bundle.weights.values()))
        return combine(torch.stack(each).cpu().numpy(), weights, self._bundle.fusion)[0]
