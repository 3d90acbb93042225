import io

import numpy as np
from rich.console import Console

from sbfpipe.evaluation.mistakes import Guess, paired_interval, worst_classes, worst_mistakes
from sbfpipe.report.tables import confusion_table
from sbfpipe.run_view import RunView

GUESSES = [
    Guess("s", str(number), *guess)
    for number, guess in enumerate(
        [
            ("a", "a", 0.99),
            ("a", "b", 0.6),
            ("a", "b", 0.7),
            ("b", "", 0),
            ("c", "a", 0.9),
            ("c", "c", 1),
        ]
    )
]


def test_mistakes_are_ranked_and_counted():
    assert [(row["label"], row["taken_for"]) for row in worst_classes(GUESSES)] == [
        ("b", [("", 1)]),
        ("a", [("b", 2)]),
        ("c", [("a", 1)]),
    ]
    assert [guess.id for guess in worst_mistakes(GUESSES)] == ["4", "2"]
    table = confusion_table(GUESSES)
    assert table["columns"] == ["a", "b", "c", ""]
    counts = [[count for count, _ in row] for row in table["rows"].values()]
    assert counts == [[1, 2, 0, 0], [0, 0, 0, 1], [1, 0, 1, 0]]


def test_the_interval_of_a_gain_covers_the_truth_19_times_in_20():
    draws = np.random.default_rng(0).multinomial(268, [0.11, 0.08, 0.81], 2000)
    intervals = np.array([paired_interval(gained, lost, 268) for gained, lost, _ in draws])
    assert 0.935 < ((intervals[:, 0] < 0.03) & (intervals[:, 1] > 0.03)).mean() < 0.965


def test_on_a_terminal_progress_stays_in_one_table():
    console = Console(file=io.StringIO(), force_terminal=True, color_system=None, width=100)
    view = RunView(console)
    view.read_jobs(['10:00:00 [sbfpipe] jobs to run: {"extract_maps": 3, "fuse": 1}'])
    view.read_snakemake(["rule extract_maps:", "Finished jobid: 4 (Rule: extract_maps)"])
    view.read_jobs(
        [
            "10:00:01 [extract_maps 2of4] 1/40 clips, 0.5/s, 0:01:18 left",
            "10:00:02 [extract_maps 2of4] left out: [bold]x.mp4",
            "10:00:03 [extract_maps 2of4] 9/40 clips, 2.0/s, 1 day, 0:00:15 left",
        ]
    )
    assert console.file.getvalue() == "10:00:02 [extract_maps 2of4] left out: [bold]x.mp4\n"
    console.print(view)
    _, whole, stage, job = console.file.getvalue().splitlines()
    assert "1 of 4 jobs" in whole and "1 of 3 jobs, about" in stage and "9/40 clips" in job
