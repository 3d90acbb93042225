"""The default preset against its own limits: the bare networks, and the video's length."""

import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import av
import cv2
from ai_edge_litert.interpreter import Interpreter
from contest import Contest, Inputs, Peer, Work, timed
from transformers import DetrForObjectDetection

import sbfpipe
from sbfpipe.cache.store import Store
from sbfpipe.extractors import Extractors
from sbfpipe.outputs import Outputs, run_settings
from sbfpipe.settings.load import load_settings
from sbfpipe.sfsnet.network import Sfsnet

_EXTRACTED_CLIPS, _PREDICTED_CLIPS = 8, 8


def _extraction(inputs: Inputs) -> tuple[Callable[[], None], list[Path], int]:
    """What the two stages do for each clip, from hashing its file to writing its entries."""
    clips, settings = (
        inputs.clips(_EXTRACTED_CLIPS),
        load_settings(run_settings(Outputs(inputs.out))),
    )
    extractors = Extractors(settings, lambda: inputs.hardware)
    cv2.setNumThreads(1)

    def extract(clips: list[sbfpipe.Clip] = clips) -> None:
        (store := Store(Path(tempfile.mkdtemp(dir=inputs.scratch)))).create()
        for clip in clips:
            key = clip.footage.fingerprint()
            store.write_skeletons(key, extractors.skeletons()(clip.footage))
            skeletons = store.read_skeletons(key)
            parts = extractors.maps().parts(clip.footage, skeletons)
            store.write_maps(key, skeletons.scores.shape[1], parts)
        shutil.rmtree(store.folder)

    extract(clips[:1])
    return extract, [clip.footage.path for clip in clips], sum(it.scores.shape[1] for it in clips)


def whole_extraction(inputs: Inputs) -> Work:
    extract, _, frames = _extraction(inputs)
    return Work(timed(extract, frames), output=frames)


def bare_extraction(inputs: Inputs) -> Work:
    """The processor's time within the networks' and DIS's own calls, and one decoding."""
    (extract, videos, frames), spent = _extraction(inputs), list[float]()

    def counted(call: Callable[..., Any]) -> Callable[..., Any]:
        def counting(*arguments: Any, **options: Any) -> Any:
            started = time.thread_time()
            result = call(*arguments, **options)
            spent.append(time.thread_time() - started)
            return result

        return counting

    class Search:
        def __init__(self, preset: int, create: Any = cv2.DISOpticalFlow.create) -> None:
            self.calc = counted(create(preset).calc)

    @counted
    def decode(path: Path) -> None:
        with av.open(path) as container:
            container.streams.video[0].cctx.thread_count = 1
            reformatter = av.video.reformatter.VideoReformatter()
            for frame in container.decode(video=0):
                reformatter.reformat(frame, format="rgb24", threads=1).to_ndarray()

    for owner, name in [
        (Interpreter, "invoke"),
        (DetrForObjectDetection, "forward"),
        (Sfsnet, "forward"),
    ]:
        setattr(owner, name, counted(getattr(owner, name)))
    cv2.DISOpticalFlow = SimpleNamespace(create=Search)

    def measure() -> float:
        spent.clear()
        extract()
        for path in videos:
            decode(path)
        return sum(spent) / frames

    return Work(measure, output=frames)


def prediction(inputs: Inputs) -> Work:
    bundle, clips = min((inputs.out / "bundles").iterdir()), inputs.clips(_PREDICTED_CLIPS)
    model = sbfpipe.load(bundle, device=inputs.device, precision=inputs.precision)
    work = timed(lambda: [model.predict(clip.footage.path) for clip in clips], len(clips))
    return Work(work, output=model.predict(clips[0].footage.path).label)


def playing(inputs: Inputs) -> Work:
    clips = inputs.clips(_PREDICTED_CLIPS)
    return Work(lambda: sum(it.scores.shape[1] / it.skeletons.fps for it in clips) / len(clips))


CONTESTS = {
    "extraction": Contest(
        "The whole `lite` extraction (a frame, one core)",
        whole_extraction,
        [Peer("its bare network calls and decoding", bare_extraction, 1 / 1.2, False, True)],
        cores=1,
        peers_need_cpu=True,
    ),
    "prediction": Contest(
        "`predict` with `lite`, one video at a time (a clip)",
        prediction,
        [Peer("the video's length", playing, 1, is_installed=False)],
        is_job=False,
    ),
}
