"""Videos and their skeletons to cached maps."""

from sbfpipe.datasets.table import ClipRow
from sbfpipe.errors import ClipError
from sbfpipe.extractors import on_first_use
from sbfpipe.files import digest, read_json, sha256
from sbfpipe.stages import versions
from sbfpipe.stages.batches import Outcome, into_batches, read_receipts, write_receipt
from sbfpipe.stages.job import Job, with_a_second_try
from sbfpipe.stages.states import flow_settings
from sbfpipe.weights import fetch_flow


def extract_maps(job: Job, batch: str) -> None:
    settings, store = job.settings, job.store
    checkpoint, flow_weights = settings.sfsnet_file, fetch_flow(settings.flow, job.outputs)
    weights = list(map(sha256, [checkpoint, flow_weights.path] if flow_weights else [checkpoint]))
    recipe = digest(versions.MAPS, *flow_settings(settings), *weights)
    own = {"region": settings.region, **settings.flow.model_dump(exclude={"weights"})}
    outcomes: dict[str, Outcome] = read_json(job.outputs.receipt("skeletons", batch))

    @on_first_use
    def made_with() -> dict[str, object]:
        return job.made_with(versions.MAPS, own | job.extractors.maps().shape.model_dump(), weights)

    def extract(clip: ClipRow) -> tuple[str, str]:
        skeletons_key = outcomes[clip.id]["key"]  # stands for the video and the pose settings
        key = digest(recipe, skeletons_key)
        if key not in store.maps:
            footage, skeletons = clip.footage(settings), store.read_skeletons(skeletons_key)
            if footage.fingerprint() != outcomes[clip.id]["video"]:
                raise ClipError(
                    footage.path, "was replaced after its skeletons were made; run again"
                )
            frames, parts = skeletons.scores.shape[1], job.extractors.maps().parts
            with_a_second_try(
                lambda: store.write_maps(key, frames, parts(footage, skeletons), made_with())
            )
        return skeletons_key, key

    clips = into_batches(job.table)[batch]
    usable = [clip for clip in clips if outcomes[clip.id]["status"] == "ok"]
    write_receipt(job.outputs, job.store.maps, batch, dict(job.each_clip(extract, usable)))


def index_maps(job: Job) -> None:
    """By the skeletons' key, not the clip's id, so that a replaced video's maps are never found."""
    job.store.maps.write_index(read_receipts(job.outputs, "maps", job.table))
