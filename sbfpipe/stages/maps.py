"""Videos and their skeletons to cached maps."""

from typing import TYPE_CHECKING

from sbfpipe.datasets.table import ClipRow
from sbfpipe.errors import ClipError
from sbfpipe.files import digest, read_json, sha256
from sbfpipe.stages import versions
from sbfpipe.stages.batches import Outcome, into_batches, read_receipts, write_receipt
from sbfpipe.stages.job import Job, on_first_use, with_a_second_try
from sbfpipe.stages.states import flow_settings
from sbfpipe.weights import fetch_flow

if TYPE_CHECKING:
    from sbfpipe.sfsnet.extract import MapExtractor


def extract_maps(job: Job, batch: str) -> None:
    settings, store = job.settings, job.store
    checkpoint, flow_weights = settings.sfsnet_file, fetch_flow(settings.flow, job.outputs)
    weights = list(map(sha256, [checkpoint, flow_weights.path] if flow_weights else [checkpoint]))
    recipe = digest(versions.MAPS, *flow_settings(settings), *weights)
    own = {"region": settings.region, **settings.flow.model_dump(exclude={"weights"})}
    outcomes: dict[str, Outcome] = read_json(job.outputs.receipt("skeletons", batch))

    @on_first_use
    def loaded() -> tuple["MapExtractor", dict[str, object]]:
        from sbfpipe.flow.estimators import FlowEstimator
        from sbfpipe.sfsnet.checkpoint import load_sfsnet
        from sbfpipe.sfsnet.extract import MapExtractor

        hardware, network = job.hardware(torch_threads=1), load_sfsnet(checkpoint)
        flow = FlowEstimator(settings.flow, hardware, flow_weights)
        made_with = job.made_with(
            versions.MAPS, own | network.shape.model_dump(), weights, hardware
        )
        return MapExtractor(network, flow, hardware, settings.region), made_with

    def extract(clip: ClipRow) -> tuple[str, str]:
        skeletons_key = outcomes[clip.id]["key"]  # stands for the video and the pose settings
        key = digest(recipe, skeletons_key)
        if key not in store.maps:
            footage, skeletons = clip.footage(settings), store.read_skeletons(skeletons_key)
            if footage.fingerprint() != outcomes[clip.id]["video"]:
                raise ClipError(
                    footage.path, "was replaced after its skeletons were made; run again"
                )
            frames, (extractor, made_with) = skeletons.scores.shape[1], loaded()
            with_a_second_try(
                lambda: store.write_maps(
                    key, frames, extractor.parts(footage, skeletons), made_with
                )
            )
        return skeletons_key, key

    clips = into_batches(job.table)[batch]
    usable = [clip for clip in clips if outcomes[clip.id]["status"] == "ok"]
    write_receipt(job.outputs, job.store.maps, batch, dict(job.each_clip(extract, usable)))


def index_maps(job: Job) -> None:
    """By the skeletons' key, not the clip's id, so that a replaced video's maps are never found."""
    job.store.maps.write_index(read_receipts(job.outputs, "maps", job.table))
