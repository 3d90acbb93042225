CACHE_ROOT = out.cache / "zarr.json"
SKELETON_INDEX = out.cache / "skeletons" / "zarr.json"
LIFTED_INDEX = out.cache / "lifted" / "zarr.json"
MAP_INDEX = out.cache / "maps" / "zarr.json"
# A checkpoint of the user's is watched through params: as an input, braces in its path are wildcards.
SFSNET = [] if plan.settings.sfsnet.checkpoint else [out.sfsnet.weights]
SMURF = [out.smurf.weights] if plan.settings.flow.is_trained_here else []

# Missing when Snakemake's records are, as after `cp -r out/* elsewhere`. Without them it would
# notice no change, so this has every rule run again; extraction finds its cache entries.
RECORDS_MARK = ".snakemake/sbfpipe"

# The priority of what streams wait for. Their own are single digits, which a scheduler may add up.
BEFORE_STREAMS = 1000

# No input is ancient(): Snakemake skips all checks of a job below one that runs, even across
# such an edge, and so would miss that job's own changes.


wildcard_constraints:
    batch=r"\d+of\d+",
    split=r"\w+",
    stream=r"[a-z0-9]+_[a-z0-9]+(?:@[a-z0-9_]+)?",


def receipts(stage):
    return [out.receipt(stage, batch) for batch in plan.batches]


def stream_scores(wildcards):
    runs = [out.run(wildcards.split, stream) for stream in plan.settings.streams]
    return [file for run in runs for file in (run.scores, run.validation_scores)]


SKELETON_FILES = [RECORDS_MARK, CACHE_ROOT, SKELETON_INDEX, out.clips, *receipts("skeletons")]
SFSNET_FILES = [] if plan.settings.sfsnet.checkpoint else list(out.sfsnet)
MAP_FILES = [MAP_INDEX, *SFSNET_FILES, *SMURF]
ANALYSES = [out.costs, out.breakdowns, out.class_gains, out.analysis]
