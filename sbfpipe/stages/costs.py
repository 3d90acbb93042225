"""Count the parameters and the work of the extractors that are PyTorch networks."""

import torch

from sbfpipe.files import write_json
from sbfpipe.flow.estimators import load_raft, working_size
from sbfpipe.hardware import choose_hardware
from sbfpipe.models.costs import Cost, cost_of
from sbfpipe.settings.streams import uses_maps
from sbfpipe.sfsnet.checkpoint import load_sfsnet
from sbfpipe.stages.job import Job
from sbfpipe.weights import fetch_flow


def count_extractors(job: Job) -> None:
    torch.set_num_threads(job.threads)
    settings, hardware = job.settings, choose_hardware("cpu", "float32")
    costs: dict[str, Cost] = {}
    if settings.has_pose_network:
        from sbfpipe.pose.extract import top_down_estimator

        costs["pose"] = top_down_estimator(settings.pose, hardware).cost()
    if any(map(uses_maps, settings.streams)):
        sfsnet = load_sfsnet(settings.sfsnet_file)
        side = sfsnet.shape.input_size
        if file := fetch_flow(settings.flow, job.outputs):
            raft, iterations = load_raft(settings.flow, file), settings.flow.iterations
            size = working_size(settings.flow, side, side)
            pair = torch.zeros(2, 3, *size)
            encoded = raft(pair, 1)[1].detach()  # within a clip, the first frame is known
            costs["flow"] = cost_of(raft, lambda: raft(pair, iterations, encoded))
        frame, motion = torch.zeros(1, side, side, 3), torch.zeros(1, side, side, 2)
        costs["sfsnet"] = cost_of(sfsnet, lambda: sfsnet(frame, motion))
    write_json(job.outputs.extractor_costs, costs)
