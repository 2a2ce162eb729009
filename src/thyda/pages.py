"""Self-contained HTML pages, from the templates in `thyda/templates`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2

from thyda.files import write_atomically


@dataclass(frozen=True)
class Chart:
    """A line chart, which the `chart.svg` template draws."""

    title: str
    x_label: str
    y_label: str
    lines: Mapping[str, Sequence[tuple[float, float]]]

    def ticks(self, axis: int) -> list[float]:
        """Round tick values that span the data along `axis` (0 for x, 1 for y). The x axis starts at zero."""
        values = [point[axis] for points in self.lines.values() for point in points]
        low = min(values) if axis else 0
        high = max(values)
        min_step = (high - low or 1) / 5
        magnitude = 10 ** math.floor(math.log10(min_step))
        step = next(magnitude * factor for factor in (1, 2, 5, 10) if magnitude * factor >= min_step)
        first_index = math.floor(low / step)
        return [
            step * index for index in range(first_index, max(math.ceil(high / step), first_index + 1) + 1)
        ]


def render_template(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("thyda"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["thousands"] = "{:,}".format
    return environment.get_template(template).render(values)


def write_page(path: Path, template: str, **values: Any) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(render_template(template, **values), encoding="utf-8")
