"""How a notebook shows a cohort, a result and the like. All text is escaped here, since names are users'."""

from collections.abc import Iterable, Mapping
from html import escape

import pandas as pd

ROWS = 5
_MOST_COLUMNS = 12
_LEFT = 'style="text-align: left"'


def summary_html(
    title: str,
    facts: Mapping[str, object],
    tables: Mapping[str, pd.DataFrame],
    notes: Iterable[str] = (),
) -> str:
    """A title, the facts that are known, notes, and the first rows of each table under its caption."""
    rows = "".join(
        f"<tr><th {_LEFT}>{escape(name)}</th><td {_LEFT}>{escape(str(value))}</td></tr>"
        for name, value in facts.items()
        if value is not None and value != ""
    )
    parts = [f"<p><b>{escape(title)}</b></p><table>{rows}</table>"]
    if listed := "".join(f"<li>{escape(note)}</li>" for note in notes):
        parts.append(f"<ul>{listed}</ul>")
    parts += [_table_html(caption, table) for caption, table in tables.items() if len(table)]
    # Without these classes, Jupyter sets whatever lies between two dollar signs as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def tally(counts: Mapping[str, int]) -> str:
    """As in "loss 1,204, gain 310"."""
    return ", ".join(f"{name} {count:,}" for name, count in counts.items())


def _table_html(caption: str, table: pd.DataFrame) -> str:
    cells = table.head(ROWS).astype(object).map(_cell)
    html = cells.to_html(index=False, border=0, max_cols=_MOST_COLUMNS)
    return f"<p>{escape(caption)}</p>{html}"


def _cell(value: object) -> str:
    if pd.isna(value):  # type: ignore[call-overload]
        return "NA"
    return f"{value:.3g}" if isinstance(value, float) else str(value)
