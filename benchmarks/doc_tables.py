"""The benchmarks' results, as tables for the docs."""

from collections.abc import Iterable, Mapping, Sequence


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    first, *others = (f"| {' | '.join(row)} |" for row in (header, *rows))
    return "\n".join([first, "|---" * len(header) + "|", *others])


def table_of_columns(columns: Mapping[str, Mapping[str, str]]) -> str:
    names = next(iter(columns.values()))
    return table(["", *columns], ([name, *(it[name] for it in columns.values())] for name in names))
