"""MMAction2's side of against_mmaction2.py: its own NTU60 configs, as they ship."""

import json
import sys
from functools import partial
from pathlib import Path

import numpy as np
import torch
from peer import make_peer_importable
from safetensors.torch import save_file
from timing import milliseconds_a_clip

make_peer_importable()

import mmaction  # noqa: E402
from mmaction.registry import MODELS  # noqa: E402
from mmaction.utils import register_all_modules  # noqa: E402
from mmengine import Config  # noqa: E402
from mmengine.dataset import Compose, pseudo_collate  # noqa: E402
from mmengine.optim import build_optim_wrapper  # noqa: E402

CONFIGS = Path(mmaction.__file__).parent / ".mim/configs/skeleton/posec3d"


def main(scratch: Path, device: str, batch: int) -> None:
    register_all_modules()
    arrays = dict(np.load(scratch / "clips.npz"))
    clips = [
        {
            "keypoint": arrays[f"keypoints{number}"],
            "keypoint_score": arrays[f"scores{number}"],
            "total_frames": arrays[f"scores{number}"].shape[1],
            "img_shape": tuple(arrays[f"size{number}"][::-1].tolist()),
            "start_index": 0,
            "modality": "Pose",
            "label": number % 60,
        }
        for number in range(arrays["count"])
    ]
    configs = {
        variant: Config.fromfile(CONFIGS / f"slowonly_r50_8xb16-u48-240e_ntu60-xsub-{name}.py")
        for variant, name in (("joint", "keypoint"), ("limb", "limb"))
    }
    times, outputs = {}, {}

    def draw_all(pipeline: Compose) -> None:
        for clip in clips:
            pipeline(dict(clip))

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    for variant, config in configs.items():
        work = partial(draw_all, Compose(config.train_pipeline))
        times[variant] = milliseconds_a_clip(work, len(clips), repeats=3)
        # As in validation, but stretching, not cropping, a box that is a pixel off square.
        steps = [step for step in config.val_pipeline if step.type != "CenterCrop"]
        steps[3] = {"type": "Resize", "scale": (64, 64), "keep_ratio": False}
        outputs[variant] = torch.cat([Compose(steps)(dict(clip))["inputs"] for clip in clips[:4]])
    torch.set_num_threads(threads)

    config = configs["joint"]
    model = MODELS.build(config.model).to(device)
    model.init_weights()
    optimiser = build_optim_wrapper(model, config.optim_wrapper)
    data = pseudo_collate([Compose(config.train_pipeline)(dict(clip)) for clip in clips[:batch]])
    step = partial(model.train_step, data, optimiser)
    times["step"] = milliseconds_a_clip(step, batch, repeats=2)
    model.cls_head.register_forward_hook(lambda _, __, logits: logits.float())  # its top-k needs it
    autocast = torch.autocast(device, torch.bfloat16)
    times["step autocast"] = milliseconds_a_clip(autocast(step), batch, repeats=2)

    with torch.no_grad():
        outputs["logits"] = model.eval().cls_head(model.backbone(outputs["joint"][:1].to(device)))
    save_file(model.state_dict(), scratch / "peer.safetensors")
    np.savez(scratch / "peer.npz", **{name: value.cpu() for name, value in outputs.items()})
    print(json.dumps(times))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]))
