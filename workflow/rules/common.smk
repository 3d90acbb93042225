CACHE_ROOT = out.cache / "zarr.json"
SKELETON_INDEX = out.cache / "skeletons" / "zarr.json"
MAP_INDEX = out.cache / "maps" / "zarr.json"
SFSNET = plan.settings.sfsnet.checkpoint or out.sfsnet

# Needed first, but no reason to run again: a rule's `state` covers the part that it reads.
TABLE = ancient(out.table)


wildcard_constraints:
    batch=r"\d+of\d+",
    split=r"\w+",
    stream=r"[a-z0-9]+_[a-z0-9]+",


def receipts(stage):
    return [out.receipt(stage, batch) for batch in plan.batches]


def stream_scores(wildcards):
    runs = [out.run(wildcards.split, stream) for stream in plan.settings.streams]
    return [file for run in runs for file in (run.scores, run.validation_scores)]
