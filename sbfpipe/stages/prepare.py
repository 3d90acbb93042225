"""The quick steps before extraction: the demo's videos, weights, the cache."""

from sbfpipe.demo.catalogue import demo_clips
from sbfpipe.files import write_json
from sbfpipe.stages.job import Job
from sbfpipe.weights import pose_fingerprints


def render_demo(job: Job) -> None:
    from sbfpipe.demo.render import write_clip

    folder = job.outputs.demo_videos
    clips = demo_clips(**job.settings.demo.model_dump())
    list(job.each_clip(lambda clip: write_clip(clip, folder / f"{clip.id}.mp4"), clips))


def fetch_pose_weights(job: Job) -> None:
    write_json(job.outputs.pose_weights, pose_fingerprints(job.settings.pose))


def create_cache(job: Job) -> None:
    job.store.create()
