"""Volume drawing and the SlowOnly-R50 training step, beside MMAction2's, on real skeletons.

    python benchmarks/against_mmaction2.py OUT [--device cuda]

OUT is a finished run, whose cache gives the clips. Each side runs in a process of its own, in turn,
and nothing is timed unless their outputs agree.
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
from peer import PEER_ENVIRONMENT, install_peer, measure

import sbfpipe
from sbfpipe.stages import JOB_ENVIRONMENT

# In this order: our side loads the peer's weights.
SIDES = {"peer_side.py": PEER_ENVIRONMENT, "own_side.py": JOB_ENVIRONMENT}
CLIPS = 64
# (what, our measurement, the peer's)
ROWS = [
    ("Joint volumes", "joint", "joint"),
    ("Joint volumes, float32", "joint float32", "joint"),
    ("Limb volumes", "limb", "limb"),
    ("Limb volumes, float32", "limb float32", "limb"),
    ("Joint volumes with S, B and F (the peer draws no maps)", "maps", "joint"),
    ("SlowOnly-R50 training step", "step", "step"),
    ("SlowOnly-R50 training step, float32", "step float32", "step"),
    ("SlowOnly-R50 training step, the peer under the same autocast", "step", "step autocast"),
]


def export_clips(out: Path, file: Path) -> None:
    """Without their empty frames, which sbfpipe skips and the peer would draw as nothing."""
    cache = sbfpipe.open_cache(out)
    arrays = {}
    for number, clip_id in enumerate(list(cache)[:: max(1, len(cache) // CLIPS)][:CLIPS]):
        clip = cache[clip_id]
        frames = clip.skeletons.occupied_frames
        arrays |= {
            f"keypoints{number}": clip.keypoints[:, frames],
            f"scores{number}": clip.scores[:, frames],
            f"size{number}": clip.skeletons.size,
            f"maps{number}": clip.maps.packed[frames],
            f"box{number}": clip.box,
        }
    np.savez(file, count=number + 1, **arrays)


def check_agreement(scratch: Path) -> None:
    own, peer = (np.load(scratch / f"{side}.npz") for side in ("own", "peer"))
    for name in peer:
        difference = np.abs(own[name] - peer[name]).max()
        print(f"{name}: largest value {peer[name].max():.3g}, largest difference {difference:.1e}")
        # MMAction2 still draws joints with scores from 1e-4 to 1e-3; pyskl and sbfpipe do not.
        if not difference < 2e-3:
            sys.exit("The outputs differ, so their times cannot be compared.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path)
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--batch", type=int, default=4, help="clips in a training step")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    install_peer()
    rounds = []
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        export_clips(arguments.out, scratch / "clips.npz")
        for number in range(arguments.rounds):
            common = scratch, arguments.device, arguments.batch
            rounds.append([measure(*side, *common) for side in SIDES.items()])
            if number == 0:
                check_agreement(scratch)
    print("\n| ms a clip | MMAction2 | sbfpipe | Ratio (range) |\n|---|---|---|---|")
    for title, own_name, peer_name in ROWS:
        pairs = [(peer[peer_name], own[own_name]) for peer, own in rounds]
        peer, own = (statistics.median(times) for times in zip(*pairs, strict=True))
        ratios = [theirs / ours for theirs, ours in pairs]
        spread = f"{statistics.median(ratios):.1f}x ({min(ratios):.1f} to {max(ratios):.1f})"
        print(f"| {title} | {peer:.4g} | {own:.3g} | {spread} |")


if __name__ == "__main__":
    main()
