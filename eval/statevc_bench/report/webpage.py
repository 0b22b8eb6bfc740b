"""What the report and the samples page share: templates, and tables that lose no column."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jinja2

from statevc.io.wording import counted
from statevc_bench.report.table import Table

# In ems of a table's type: a phone, a small window, and a desktop or A4. report.css has them too.
ROOMS = {"narrow": 24, "medium": 42, "wide": 64}
_CHARACTER, _PADDING, _LABEL = 0.62, 1.0, 6.5  # ems, in a wide font


def fitted(table: Table) -> Iterator[tuple[Table, str]]:
    """The table, or as many as its columns need, each with the least room that it fits in.

    In less than that, the page sets each row as a block.
    """
    for part in table.split(_widths(table), ROOMS["wide"]):
        width = sum(_widths(part))
        yield part, next((name for name, room in ROOMS.items() if width <= room), "wide")


def _widths(table: Table) -> list[float]:
    """With every cell wrapped as far as it goes."""
    widths = [_LABEL]
    for i, heading in enumerate(table.header[1:], 1):
        cells = [line[i] for line in table.lines]
        if i < table.text_columns:
            words = [word for cell in cells for word in cell.text.split()]
        else:
            words = [own for cell in cells for own in (cell.text + cell.mark, f"±{cell.margin}")]
        words += [word[:12] for word in heading.replace("-", "- ").split()]
        widths.append(_CHARACTER * max(map(len, words), default=0) + _PADDING)
    return widths


def render(template: str, path: Path, **values: Any) -> None:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("pages")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"fitted": fitted, "counted": counted}
    path.write_text(environment.get_template(template).render(**values), "utf-8")
