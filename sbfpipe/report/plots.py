"""The report's plots, as data URIs."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from sbfpipe.report.embedding import data_uri

# Labels stay text: no $maths$, and the browser's fonts draw every script.
_STYLE = matplotlib.rc_context({"svg.fonttype": "none", "text.parse_math": False, "font.size": 9})
_MOST_CLASSES = 30


@_STYLE
def loss_plot(curves: Mapping[str, Sequence[float]]) -> str:
    figure = Figure((5, 2.8))
    axes = figure.add_subplot(xlabel="epoch", ylabel="training loss")
    for number, (stream, losses) in enumerate(curves.items()):
        style = ("-", "--", ":", "-.")[number // 10 % 4]  # there are ten colours
        axes.plot(range(1, len(losses) + 1), losses, style, label=stream)
    columns = -(-len(curves) // 12)
    axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1), ncols=columns)
    axes.spines[["top", "right"]].set_visible(False)
    return _svg(figure)


@_STYLE
def gain_plot(classes: Sequence[Mapping[str, Any]]) -> str:
    """The SBF paper's Fig. 6, for the classes that PoseConv3D does worst on."""
    hardest = sorted(classes, key=lambda row: row["poseconv3d"])[:_MOST_CLASSES]
    rows = sorted(hardest, key=lambda row: row["gain"])
    gains = [100 * row["gain"] for row in rows]
    figure = Figure((4.5, 0.6 + 0.22 * len(rows)))
    axes = figure.add_subplot(xlabel="gain over PoseConv3D, points", ylim=(-0.6, len(rows) - 0.4))
    axes.barh(range(len(rows)), gains, color=["C0" if gain > 0 else "C3" for gain in gains])
    axes.set_yticks(range(len(rows)), [f"{row['class']} ({row['difficulty']})" for row in rows])
    axes.axvline(0, color="black", linewidth=0.6)
    axes.spines[["top", "right"]].set_visible(False)
    return _svg(figure)


def _svg(figure: Figure) -> str:
    content = io.BytesIO()
    figure.savefig(content, format="svg", bbox_inches="tight")
    return data_uri("image/svg+xml", content)
