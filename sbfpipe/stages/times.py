"""The time that the jobs of an output folder have taken, over all its runs."""

from collections import Counter
from contextlib import suppress

from sbfpipe.files import read_json, write_json
from sbfpipe.stages.job import Job

# By the jobs' names, in the workflow's order.
_STAGES = {
    "render_demo": "Rendering the demo",
    **dict.fromkeys(["extract_skeletons", "import_skeletons", "attach_keypoints"], "Skeletons"),
    "lift_skeletons": "Lifting to 3D",
    "train_smurf": "Training SMURF",
    **dict.fromkeys(["train_flow_branch", "train_image_branch"], "Training SFSNet"),
    "extract_maps": "Flow and maps",
    "train_stream": "Training and scoring the streams",
}
_REST = "Everything else"


def record_time(job: Job, name: str, identity: str, seconds: float) -> None:
    file = job.outputs.times / f"{name}-{identity}.json"
    spent = {"jobs": 1, "seconds": seconds, "cores": seconds * job.threads}
    spent["cards"] = seconds * job.cards
    with suppress(OSError, ValueError):
        spent = {key: value + spent[key] for key, value in read_json(file).items()}
    with suppress(OSError):  # a job that fails has its results deleted
        write_json(file, spent)


def times_by_stage(job: Job) -> dict[str, Counter[str]]:
    """The number of jobs, their seconds, and those times their cores and their cards."""
    stages: dict[str, Counter[str]] = {title: Counter() for title in [*_STAGES.values(), _REST]}
    for file in job.outputs.times.glob("[!.]*.json"):
        stages[_STAGES.get(file.name.partition("-")[0], _REST)].update(read_json(file))
    return {title: spent for title, spent in stages.items() if spent}
