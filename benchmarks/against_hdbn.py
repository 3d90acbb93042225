"""The training step of HDBN's four networks at their published size, beside the released ones'.

    python benchmarks/against_hdbn.py [--device cuda]

The release cannot be installed. Its steps were timed once, on a CPU, as multiples of a yardstick
that can: MMAction2's ST-GCN backbone. This times the yardstick and our networks in turn.
"""

import argparse
import statistics

from peer import PEER_ENVIRONMENT, install_peer, measure

from sbfpipe.stages import JOB_ENVIRONMENT

RELEASED = {"ctrgcn": 1.56, "tdgcn": 1.73, "mstgcn": 0.69, "mixformer": 3.12}  # in yardsticks
COLUMNS = {
    "float32": ("float32", JOB_ENVIRONMENT),
    "float32, default allocator": ("float32", {}),
    "as jobs run": ("auto", JOB_ENVIRONMENT),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--batch", type=int, default=16, help="the release was timed at 16")
    arguments = parser.parse_args()
    install_peer()
    common = arguments.device, arguments.batch
    rounds = []
    for _ in range(arguments.rounds):
        yardstick = measure("graph_step.py", PEER_ENVIRONMENT, *common, "float32", "yardstick")
        own = {
            column: measure("graph_step.py", environment, *common, precision, *RELEASED)
            for column, (precision, environment) in COLUMNS.items()
        }
        rounds.append((yardstick["yardstick"], own))

    print(f"The yardstick takes {statistics.median(each for each, _ in rounds):.3g} ms a clip.\n")
    print(f"| ms a clip | {' | '.join(COLUMNS)} |\n{'|---' * (len(COLUMNS) + 1)}|")
    for network, released in RELEASED.items():
        cells = []
        for column in COLUMNS:
            cell = f"{statistics.median(own[column][network] for _, own in rounds):.3g}"
            if common == ("cpu", 16):
                ratios = [released * yardstick / own[column][network] for yardstick, own in rounds]
                spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
                cell += f", {statistics.median(ratios):.2f}x ({spread})"
            cells.append(cell)
        print(f"| `{network}` | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
