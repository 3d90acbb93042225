"""The network that a stream starts from: a new one, or the checkpoint's."""

from collections.abc import Callable

from torch import nn

from sbfpipe.datasets.table import ClipTable
from sbfpipe.errors import SbfpipeError
from sbfpipe.progress import log
from sbfpipe.settings.schema import GraphSettings, Recogniser, Settings
from sbfpipe.settings.streams import untagged
from sbfpipe.stages.checkpoints import find_checkpoint
from sbfpipe.stages.stream_inputs import input_of
from sbfpipe.streams.registry import create_stream
from sbfpipe.streams.stream import Stream
from sbfpipe.training.checkpoints import read_checkpoint
from sbfpipe.training.recogniser import new_network


def starting_point(
    settings: Settings,
    table: ClipTable,
    split: str,
    name: str,
    classes: list[str],
    has_company: Callable[[], bool] = lambda: True,
) -> tuple[Stream, nn.Module, list[str]]:
    """With the classes of its outputs. `classes` are the training clips', and `has_company` tells
    whether their actions take two people."""
    layout, axes, _ = input_of(name, table, settings)
    if (file := find_checkpoint(settings, split, name)) is None:
        own = _without_bystanders(settings.recogniser(name, split), has_company)
        stream = create_stream(name, settings, own, layout, axes)
        return stream, new_network(stream, len(classes), settings.seed), classes

    checkpoint = read_checkpoint(file, name, settings.finetune)
    if checkpoint.layout != layout:
        raise SbfpipeError(
            f"{file} was trained on {checkpoint.layout} joints, but {name} gets {layout} here. "
            "Give data with its joints or, for HDBN's 3D checkpoints, set lifter.procedure=hdbn."
        )
    if settings.only_evaluates:
        if untagged(checkpoint.stream) != untagged(name):
            raise SbfpipeError(f"{file} is of {checkpoint.stream}, not of {name}. Change streams.")
        classes = checkpoint.classes or table.classes_by_number(checkpoint.outputs, file)
        if not set(classes) & set(table.classes):
            raise SbfpipeError(f"{file} knows none of this data's classes. Set finetune=true.")
    its_classes = checkpoint.classes or table.numbered_classes
    is_same = its_classes == classes and len(classes) == checkpoint.outputs
    own = settings.recogniser(name, split, checkpoint.settings)
    if settings.finetune and isinstance(own, GraphSettings) and own.skip_empty_persons:
        # Its weights take any number of persons, and the new data decides how many it sees.
        brought = {key: value for key, value in checkpoint.settings.items() if key != "persons"}
        own = _without_bystanders(settings.recogniser(name, split, brought), has_company)
    stream = create_stream(name, settings, own, layout, axes)
    network = new_network(stream, len(classes), settings.seed)
    checkpoint.load_into(network, keep_head=is_same or settings.only_evaluates)
    return stream, network, classes


def _without_bystanders(own: Recogniser, has_company: Callable[[], bool]) -> Recogniser:
    if not (isinstance(own, GraphSettings) and own.drop_bystanders) or has_company():
        return own
    log.info("no class mostly shows two people, so it sees the main one alone (drop_bystanders)")
    return own.model_copy(update={"persons": 1})
