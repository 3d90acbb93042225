"""The report's pictures, as data URIs."""

import base64
import io
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
import PIL.Image
from matplotlib.figure import Figure
from sklearn.metrics import confusion_matrix

from sbfpipe.arrays import Image
from sbfpipe.evaluation.metrics import NO_PREDICTION

# Labels stay text: no $maths$, and the browser's fonts draw every script.
_STYLE = matplotlib.rc_context({"svg.fonttype": "none", "text.parse_math": False, "font.size": 9})
_MOST_NAMED_CLASSES, _MOST_NUMBERED_CLASSES = 130, 30


@_STYLE
def confusion_plot(truth: Sequence[str], predicted: Sequence[str]) -> str:
    rows = sorted({*truth, *predicted} - {NO_PREDICTION})
    columns = rows + [NO_PREDICTION] * (NO_PREDICTION in predicted)
    counts = confusion_matrix(truth, predicted, labels=columns)[: len(rows)]
    side = float(np.clip(0.3 * len(rows), 3, 16))
    figure = Figure((side, side))
    axes = figure.add_subplot(xlabel="predicted", ylabel="true")
    shares = counts / counts.sum(axis=1, keepdims=True).clip(min=1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="none")
    if len(rows) <= _MOST_NAMED_CLASSES:
        names = [name or "(no prediction)" for name in columns]
        axes.set_xticks(range(len(columns)), names, rotation=90)
        axes.set_yticks(range(len(rows)), rows)
    if len(rows) <= _MOST_NUMBERED_CLASSES:
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.5 else "black"
            axes.text(column, row, str(counts[row, column]), ha="center", va="center", color=colour)
    return _svg(figure)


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
    hardest = sorted(classes, key=lambda row: row["poseconv3d"])[:_MOST_NUMBERED_CLASSES]
    rows = sorted(hardest, key=lambda row: row["gain"])
    gains = [100 * row["gain"] for row in rows]
    figure = Figure((4.5, 0.6 + 0.22 * len(rows)))
    axes = figure.add_subplot(xlabel="gain over PoseConv3D, points", ylim=(-0.6, len(rows) - 0.4))
    axes.barh(range(len(rows)), gains, color=["C0" if gain > 0 else "C3" for gain in gains])
    axes.set_yticks(range(len(rows)), [f"{row['class']} ({row['difficulty']})" for row in rows])
    axes.axvline(0, color="black", linewidth=0.6)
    axes.spines[["top", "right"]].set_visible(False)
    return _svg(figure)


def photograph(image: Image) -> str:
    content = io.BytesIO()
    PIL.Image.fromarray(image).save(content, "jpeg", quality=85)
    return _data_uri("image/jpeg", content)


def _svg(figure: Figure) -> str:
    content = io.BytesIO()
    figure.savefig(content, format="svg", bbox_inches="tight")
    return _data_uri("image/svg+xml", content)


def _data_uri(kind: str, content: io.BytesIO) -> str:
    return f"data:{kind};base64,{base64.b64encode(content.getvalue()).decode()}"
