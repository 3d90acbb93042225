"""report.html: one self-contained page."""

from pathlib import Path

import jinja2

from sbfpipe.files import replacing


def write_page(path: Path, **content: object) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sbfpipe.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = lambda fraction: f"{100 * fraction:.1f}"
    page = environment.get_template("report.html.jinja").render(content)
    with replacing(path) as temporary:
        temporary.write_text(page, encoding="utf-8")
