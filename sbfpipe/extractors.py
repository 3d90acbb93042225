"""The extractors that a set of settings names, for a data set, a notebook and `predict` alike."""

import threading
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

from sbfpipe.outputs import Outputs
from sbfpipe.settings.schema import Settings

if TYPE_CHECKING:
    from sbfpipe.hardware import Hardware
    from sbfpipe.pose.extract import SkeletonExtractor
    from sbfpipe.pose.lifter import Lifter
    from sbfpipe.sfsnet.extract import MapExtractor


def on_first_use[Result](load: Callable[[], Result]) -> Callable[[], Result]:
    """For any number of threads."""
    lock, once = threading.Lock(), cache(load)

    def loaded() -> Result:
        with lock:
            return once()

    return loaded


class Extractors:
    """Each is imported and loaded on first use, so a job that finds all clips cached loads none."""

    def __init__(
        self, settings: Settings, hardware: Callable[[], Hardware], threads: int = 1
    ) -> None:
        self.settings, self.hardware, self._threads = settings, on_first_use(hardware), threads
        self.skeletons = on_first_use(self._skeletons)
        self.maps = on_first_use(self._maps)
        self.lifter = on_first_use(self._lifter)

    def _skeletons(self) -> SkeletonExtractor:
        from sbfpipe.pose.extract import SkeletonExtractor

        return SkeletonExtractor(self.settings.pose, self.hardware(), self._threads)

    def _maps(self) -> MapExtractor:
        from sbfpipe.flow.estimators import FlowEstimator
        from sbfpipe.sfsnet.checkpoint import load_sfsnet
        from sbfpipe.sfsnet.extract import MapExtractor
        from sbfpipe.weights import fetch_flow

        settings, hardware = self.settings, self.hardware()
        weights = fetch_flow(settings.flow, Outputs(settings.out))
        flow = FlowEstimator(settings.flow, hardware, weights)
        return MapExtractor(load_sfsnet(settings.sfsnet_file), flow, hardware, settings.region)

    def _lifter(self) -> Lifter:
        from sbfpipe.pose.lifter import Lifter, load_dstformer
        from sbfpipe.weights import fetch_lifter

        own = self.settings.lifter
        return Lifter(load_dstformer(fetch_lifter(own), own.model), own, self.hardware())
