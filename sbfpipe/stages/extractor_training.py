"""The rules that train an extractor. PyTorch is only imported if no shared cache has one."""

from sbfpipe.stages import states
from sbfpipe.stages.job import Job
from sbfpipe.stages.shared_extractors import adopt_or_train


def train_smurf(job: Job) -> None:
    adopt_or_train(job, "smurf", states.smurf_state(job.settings), "smurf.train")


def train_flow_branch(job: Job) -> None:
    state, is_own = states.flow_branch_state(job.settings), not job.settings.sfsnet.flow_data
    adopt_or_train(job, "flow_branch", state, "sfsnet.train_flow_branch", is_own)


def train_image_branch(job: Job) -> None:
    state, is_own = states.image_branch_state(job.settings), not job.settings.sfsnet.image_data
    adopt_or_train(job, "image_branch", state, "sfsnet.train_image_branch", is_own)
