"""Videos and their skeletons to cached maps."""

from sbfpipe.datasets.table import ClipRow
from sbfpipe.files import digest, read_json, sha256, write_json
from sbfpipe.stages import versions
from sbfpipe.stages.batches import Outcome, into_batches, read_receipts
from sbfpipe.stages.job import Job, with_a_second_try
from sbfpipe.stages.states import flow_settings
from sbfpipe.weights import fetch_flow


def extract_maps(job: Job, batch: str) -> None:
    from sbfpipe.flow.estimators import FlowEstimator
    from sbfpipe.sfsnet.checkpoint import load_sfsnet
    from sbfpipe.sfsnet.extract import MapExtractor

    settings, store, hardware = job.settings, job.store, job.hardware(torch_threads=1)
    checkpoint = settings.sfsnet_file
    flow_weights = fetch_flow(settings.flow, job.outputs)
    flow = FlowEstimator(settings.flow, hardware, flow_weights)
    extractor = MapExtractor(load_sfsnet(checkpoint), flow, hardware, settings.region)
    weights = [checkpoint, flow_weights.path] if flow_weights else [checkpoint]
    recipe = digest(versions.MAPS, *flow_settings(settings), *map(sha256, weights))
    outcomes: dict[str, Outcome] = read_json(job.outputs.receipt("skeletons", batch))

    def extract(clip: ClipRow) -> tuple[str, str]:
        skeletons_key = outcomes[clip.id]["key"]  # stands for the video and the pose settings
        key = digest(recipe, skeletons_key)
        if key not in store.maps:
            footage, skeletons = clip.footage(settings), store.read_skeletons(skeletons_key)
            frames = skeletons.scores.shape[1]
            with_a_second_try(
                lambda: store.write_maps(key, frames, extractor.parts(footage, skeletons))
            )
        return skeletons_key, key

    clips = into_batches(job.table)[batch]
    usable = [clip for clip in clips if outcomes[clip.id]["status"] == "ok"]
    write_json(job.outputs.receipt("maps", batch), dict(job.each_clip(extract, usable)))


def index_maps(job: Job) -> None:
    """By the skeletons' key, not the clip's id, so that a replaced video's maps are never found."""
    job.store.maps.write_index(read_receipts(job.outputs, "maps", job.table))
