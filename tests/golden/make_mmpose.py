"""Writes mmpose_hrnet.npz and rtmpose_keys.json with mmpose's own interface. In the root folder:

envs/mmpose/venv/bin/python tests/golden/make_mmpose.py
"""

import json
import runpy
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
import torch

sys.path.insert(0, "tests")
from golden_weights import GOLDEN, hrnet_pose_state

configs = runpy.run_path("sbfpipe/pose/mmpose_worker.py")["import_mmpose"]()
from mmengine import Config  # noqa: E402
from mmpose.apis import inference_topdown, init_model  # noqa: E402

noise = np.random.default_rng(0).integers(256, size=(20, 26, 3), dtype=np.uint8)
picture = cv2.resize(noise, (156, 120), interpolation=cv2.INTER_CUBIC)
boxes = np.float32(
    [[30, 10, 80, 110], [10.5, 40.2, 140.7, 90], [-9, -6, 50, 70], [99, 60, 160, 125]]
)
with tempfile.TemporaryDirectory() as scratch:
    file = Path(scratch, "hrnet.pth")
    torch.save({"meta": {}, "state_dict": hrnet_pose_state("head")}, file)
    config = next(configs.rglob("td-hm_hrnet-w32_8xb64-210e_coco-256x192.py"))
    model = init_model(str(config), str(file), device="cpu")
found = [it.pred_instances for it in inference_topdown(model, picture[..., ::-1].copy(), boxes)]
joints = [np.column_stack([it.keypoints[0], it.keypoint_scores[0]]) for it in found]
np.savez_compressed(GOLDEN / "mmpose_hrnet.npz", picture=picture, boxes=boxes, joints=joints)

config = Config.fromfile(next(configs.rglob("rtmpose-m_8xb256-420e_body8-256x192.py")))
del config.model.backbone["_scope_"]
shapes = {key: list(it.shape) for key, it in init_model(config, device="cpu").state_dict().items()}
(GOLDEN / "rtmpose_keys.json").write_text(json.dumps(shapes) + "\n")
