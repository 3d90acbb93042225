"""Cached 2D skeletons to cached 3D ones."""

from sbfpipe.cache.store import MadeWith
from sbfpipe.extractors import on_first_use
from sbfpipe.files import digest, read_json, sha256
from sbfpipe.stages import versions
from sbfpipe.stages.batches import Outcome, read_receipts, write_receipt
from sbfpipe.stages.job import Job
from sbfpipe.weights import fetch_lifter


def lift_skeletons(job: Job, batch: str) -> None:
    settings, store = job.settings.lifter, job.store
    file, own = fetch_lifter(settings), settings.model_dump(exclude={"weights"})
    weights = sha256(file)
    recipe = digest(versions.LIFTING, own, weights)

    @on_first_use
    def made_with() -> MadeWith:
        return job.made_with(versions.LIFTING, own, [weights])

    def lift_entry(skeletons_key: str) -> tuple[str, str]:
        key = digest(recipe, skeletons_key)
        if key not in store.lifted:
            lifted = job.extractors.lifter()(store.read_skeletons(skeletons_key))
            store.write_skeletons(key, lifted, lifted=True, made_with=made_with())
        return skeletons_key, key

    outcomes: dict[str, Outcome] = read_json(job.outputs.receipt("skeletons", batch))
    keys = [outcome["key"] for outcome in outcomes.values() if outcome["status"] == "ok"]
    write_receipt(job.outputs, job.store.lifted, batch, dict(job.each_clip(lift_entry, keys)))


def index_lifted(job: Job) -> None:
    job.store.lifted.write_index(read_receipts(job.outputs, "lifted", job.table))
