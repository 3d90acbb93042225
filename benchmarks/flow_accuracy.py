"""End-point error on Middlebury's pairs: zero flow, DIS, and a SMURF that a run has trained.

    python benchmarks/flow_accuracy.py OUT/smurf/smurf.safetensors MIDDLEBURY [--picture FILE.png]

MIDDLEBURY has a folder for each scene, with frame10.png, frame11.png and flow10.flo. The frames
keep their size, and SMURF runs as many iterations as it was trained with.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
from doc_tables import table

from sbfpipe.arrays import Floats, Image
from sbfpipe.downloads import SMURF
from sbfpipe.flow.estimators import FlowEstimator
from sbfpipe.hardware import choose_hardware
from sbfpipe.settings.load import load_settings
from sbfpipe.tensor_files import read_description


def coloured(flow: Floats, fastest: float) -> Image:
    """Hue is the direction, and saturation the speed."""
    speed, angle = cv2.cartToPolar(*cv2.split(flow), angleInDegrees=True)
    colours = cv2.merge([angle, (speed / fastest).clip(max=1), np.ones_like(speed)])
    return cv2.resize((255 * cv2.cvtColor(colours, cv2.COLOR_HSV2BGR)).astype(np.uint8), (320, 240))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("weights", type=Path)
    parser.add_argument("middlebury", type=Path)
    parser.add_argument("--picture", type=Path, help="the truth, then each method")
    arguments = parser.parse_args()
    iterations = read_description(arguments.weights)["smurf"]["iterations"]
    smurf = load_settings({"flow": {"method": "smurf", "iterations": iterations}}).flow
    dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    methods = {
        "zero flow": lambda frames: np.zeros((1, *frames[0].shape[:2], 2), np.float32),
        "SMURF": FlowEstimator(smurf, choose_hardware(), SMURF.fetch(str(arguments.weights))),
        "DIS, as sbfpipe uses it": FlowEstimator(load_settings().flow, choose_hardware()),
        "DIS, plain": lambda frames: [
            dis.calc(*(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames), None)
        ],
    }
    scenes = sorted(file.parent for file in arguments.middlebury.glob("*/flow10.flo"))
    errors, rows = {name: [] for name in methods}, []
    for scene in scenes:
        frames = [cv2.imread(str(scene / f"frame{n}.png"), cv2.IMREAD_COLOR_RGB) for n in (10, 11)]
        truth = cv2.readOpticalFlow(str(scene / "flow10.flo"))
        known = (np.abs(truth) < 1e8).all(axis=-1)
        truth[~known] = 0
        flows = {name: method(frames)[0] for name, method in methods.items()}
        for name, flow in flows.items():
            errors[name].append(np.linalg.norm(flow - truth, axis=-1)[known].mean())
        fastest = np.linalg.norm(truth, axis=-1).max()
        rows.append(np.hstack([coloured(it, fastest) for it in [truth, *flows.values()]]))
    cells = ([name, *(f"{it:.2f}" for it in [*own, np.mean(own)])] for name, own in errors.items())
    print(table(["Pixels", *(scene.name for scene in scenes), "Mean"], cells))
    if arguments.picture:
        cv2.imwrite(str(arguments.picture), np.vstack(rows))


if __name__ == "__main__":
    main()
