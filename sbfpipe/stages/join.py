"""SFSNet's two trained branches become one checkpoint. Imports no torch."""

from sbfpipe.files import read_json, write_json
from sbfpipe.stages.job import Job
from sbfpipe.stages.states import sfsnet_state
from sbfpipe.tensor_files import read_description, read_tensors, write_tensors


def join_sfsnet(job: Job) -> None:
    files, settings = job.outputs.sfsnet, job.settings.sfsnet
    branches = {"image": job.outputs.image_branch, "flow": job.outputs.flow_branch}
    state = {
        f"{name}.{key}": array
        for name, branch in branches.items()
        for key, array in read_tensors(branch.weights, "numpy").items()
    }
    # The rest of the shape is today's: no weight of the image branch depends on it.
    description = read_description(branches["image"].weights)
    backbone = {"image_backbone": description["sfsnet"]["image_backbone"]}
    description["sfsnet"] = settings.network.model_dump(exclude_defaults=True) | backbone
    write_tensors(state, files.weights, description)

    image, flow = (read_json(branch.record) for branch in branches.values())
    prefix = "flow_data: " * bool(settings.flow_data)
    record = {
        "state": sfsnet_state(job.settings),
        "clips": image["clips"] | {prefix + id_: video for id_, video in flow["clips"].items()},
        "flow_loss": flow["loss"],
        "image_loss": image["loss"],
        "seconds": flow["seconds"] + image["seconds"],
        **{key: image[key] for key in ("device", "threads", "versions")},
        "settings": job.settings.model_dump(mode="json"),
    }
    write_json(files.record, record)
