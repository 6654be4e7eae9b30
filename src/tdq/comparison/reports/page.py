"""A comparison as one HTML file that needs no network."""

from importlib import resources

from tdq.comparison.reports.tables import row_of
from tdq.comparison.results import Comparison
from tdq.extras import require

_MOST_DRAWN = 6


def as_html(comparison: Comparison) -> str:
    jinja2 = require("jinja2", "report")
    require("matplotlib", "report")
    from tdq.comparison.reports import plots

    own_first = sorted(comparison.failures, key=lambda result: result.inherited_from is not None)
    details = [
        (result, plots.errors_of(*result.arrays(), result.axes) if result.arrays else None)
        for result in own_first[:_MOST_DRAWN]
    ]
    template = resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    page = jinja2.Environment(autoescape=True, trim_blocks=True).from_string(template)
    return str(
        page.render(
            comparison=comparison,
            overview=plots.by_layer(comparison),
            details=details,
            rows=map(row_of, comparison.results),
        )
    )
