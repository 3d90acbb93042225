"""Cached 2D skeletons to cached 3D ones."""

from sbfpipe.files import digest, read_json, sha256, write_json
from sbfpipe.stages import versions
from sbfpipe.stages.batches import Outcome, read_receipts
from sbfpipe.stages.job import Job
from sbfpipe.weights import fetch_lifter


def lift_skeletons(job: Job, batch: str) -> None:
    from sbfpipe.pose.lifter import Lifter, load_dstformer

    settings, store = job.settings.lifter, job.store
    file = fetch_lifter(settings)
    lift = Lifter(load_dstformer(file, settings.model), settings, job.hardware(torch_threads=1))
    recipe = digest(versions.LIFTING, settings.model_dump(exclude={"weights"}), sha256(file))

    def lift_entry(skeletons_key: str) -> tuple[str, str]:
        key = digest(recipe, skeletons_key)
        if key not in store.lifted:
            store.write_skeletons(key, lift(store.read_skeletons(skeletons_key)), lifted=True)
        return skeletons_key, key

    outcomes: dict[str, Outcome] = read_json(job.outputs.receipt("skeletons", batch))
    keys = [outcome["key"] for outcome in outcomes.values() if outcome["status"] == "ok"]
    write_json(job.outputs.receipt("lifted", batch), dict(job.each_clip(lift_entry, keys)))


def index_lifted(job: Job) -> None:
    job.store.lifted.write_index(read_receipts(job.outputs, "lifted", job.table))
