"""Every stage beside its best peer. Writes the tables of docs/performance.md.

    python benchmarks/speed OUT VIDEO [--smurf FILE --sfsnet FILE] [--device cuda]

OUT is a finished run of the default preset, whose clips are the input, and VIDEO is one in 1080p.
The sides take turns, and where both have outputs, neither is timed unless those agree.
"""

import argparse
import re
import statistics
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import hdbn
import lite
import maps
import posec3d
import skeletons
import torch
from contest import Contest, Inputs, Peer
from peers import install_peers
from rates import PRODUCT, rates
from sides import Runner

from sbfpipe.stages import JOB_ENVIRONMENT

PAGE = Path(__file__).parents[2] / "docs" / "performance.md"
CONTESTS = {
    name: contest
    for module in (posec3d, hdbn, skeletons, maps, lite)
    for name, contest in module.CONTESTS.items()
}


def columns(inputs: Inputs) -> dict[str, Inputs]:
    """Our sides. The last is plain float32."""
    reduced = replace(inputs, precision="auto")
    found = {"bfloat16": reduced} if reduced.hardware.dtype == torch.bfloat16 else {}
    if inputs.device == "cuda":
        found["compiled"] = replace(reduced, compile=True)
    return found | {"float32": inputs}


def hold(contest: Contest, inputs: Inputs, rounds: int) -> tuple[list[str], str]:
    """The table's rows, and how well the outputs agree."""
    if contest.prepare:
        contest.prepare(inputs)
    sides, cores = columns(inputs), contest.cores
    if not contest.is_training:
        sides.pop("compiled", None)
    tuned = JOB_ENVIRONMENT if contest.is_job else {}
    ours = {name: Runner(contest.own, it, cores, tuned) for name, it in sides.items()}
    theirs: list[dict[str, Runner]] = []  # for each peer, by our column
    for peer in contest.peers:
        if peer.follows_precision:
            theirs.append({n: Runner(peer.side, it, cores, tuned) for n, it in sides.items()})
        else:
            theirs.append(dict.fromkeys(sides, Runner(peer.side, inputs, cores, {})))
    runners = list(dict.fromkeys(it for each in (ours, *theirs) for it in each.values()))
    for runner in runners:
        runner.set_up()
    agreed = ""
    if contest.agreement:
        expected = theirs[0]["float32"].output
        found = {
            n: contest.agreement(it.output, expected, n == "float32") for n, it in ours.items()
        }
        agreed = f"| {contest.title.partition(' (')[0]} | {in_columns(found, inputs)} |"
    for runner in runners * rounds:
        runner.measure()
    for runner in runners:
        runner.close()
    rows = []
    for peer, own in zip(contest.peers, theirs, strict=True):
        cells = in_columns({n: f"{ratio(own[n], it)}; {it}" for n, it in ours.items()}, inputs)
        first = next(iter(own.values()))
        rows.append(f"| {contest.title} | {peer.name}: {first} | {peer.target:.2g}x | {cells} |")
    return rows, agreed


def in_columns(cells: dict[str, str], inputs: Inputs) -> str:
    return " | ".join(cells.get(name, "") for name in columns(inputs))


def ratio(peer: Runner, own: Runner) -> str:
    each = [theirs / ours for theirs, ours in zip(peer.seconds, own.seconds, strict=True)]
    digits = 2 if min(each) < 2 else 1
    middle, low, high = (
        f"{it:.{digits}f}" for it in (statistics.median(each), min(each), max(each))
    )
    return f"**{middle}x** ({low} to {high})"


def rate_rows(inputs: Inputs) -> Iterator[str]:
    found = {}
    for column, side in columns(inputs).items():
        if side.compile:
            continue
        runner = Runner(rates, side, 1 if inputs.device == "cpu" else None, JOB_ENVIRONMENT)
        runner.set_up()
        runner.close()
        found[column] = runner.output
    for name in found["float32"]:
        cells = {
            column: f"{it[name] / 1e9:,.0f} ({it[name] / it[PRODUCT]:.0%})"
            for column, it in found.items()
            if name in it
        }
        yield f"| {name} | {in_columns(cells, inputs)} |"


def table(headings: list[str], rows: list[str]) -> str:
    return "\n".join([f"| {' | '.join(headings)} |", "|---" * len(headings) + "|", *rows])


def as_possible(contest: Contest, device: str, with_installed: bool) -> Contest:
    """Where no peer can run, our own eager float32 stands in, and there is nothing to agree on."""
    peers = [peer for peer in contest.peers if with_installed or not peer.is_installed]
    if device == "cuda":
        contest, peers = contest._replace(cores=None), [] if contest.peers_need_cpu else peers
    if peers:
        return contest._replace(peers=peers)
    return contest._replace(
        peers=[Peer("sbfpipe in eager float32", contest.own, 1)], agreement=None
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path)
    parser.add_argument("video", type=Path)
    parser.add_argument("--smurf", type=Path, help="a run's smurf.safetensors")
    parser.add_argument("--sfsnet", type=Path, help="an sfsnet.safetensors with base's backbones")
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=[*CONTESTS, "rates"], help="and only print")
    parser.add_argument("--without-peers", action="store_true", help="where pip cannot fetch them")
    given = parser.parse_args()
    names = given.only or [*CONTESTS, "rates"]
    if "maps" in names and not (given.smurf and given.sfsnet):
        print("Making the maps is left out: it needs --smurf and --sfsnet.", file=sys.stderr)
        names.remove("maps")
    if not given.without_peers:
        install_peers()
    with tempfile.TemporaryDirectory() as scratch:
        files = (it and it.resolve() for it in (given.out, given.video, given.smurf, given.sfsnet))
        inputs, speeds, agreements = Inputs(*files, Path(scratch), given.device), [], []
        for contest in (CONTESTS[name] for name in names if name != "rates"):
            contest = as_possible(contest, given.device, not given.without_peers)
            rows, agreed = hold(contest, inputs, given.rounds)
            speeds += rows
            agreements += filter(None, [agreed])
            print(*rows, agreed, sep="\n", flush=True)
        ours = list(columns(inputs))
        shares = list(rate_rows(inputs)) if "rates" in names else []
    print(*shares, sep="\n")
    if given.only:
        return
    page = PAGE.read_text()
    for name, text in {
        "speeds": table(["Work", "Against", "Target", *ours], speeds),
        "agreement": table(["Outputs", *ours], agreements),
        "rates": table(["GFLOPS (share)", *ours], shares),
    }.items():
        mark = f"<!-- {given.device} {name} -->\n"
        page = re.sub(f"{mark}.*?(?=<!-- end -->)", f"{mark}{text}\n", page, flags=re.DOTALL)
    PAGE.write_text(page)


if __name__ == "__main__":
    main()
