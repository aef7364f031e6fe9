"""How a fit shows in a notebook. It draws nothing, so it is instant."""

from html import escape

from deltarule.display.text import format_number
from deltarule.study.fit import Fit
from deltarule.study.summary import METHOD_NAMES, reading_lines


def fit_as_html(fit: Fit) -> str:
    tables = [table for table in (fit.group, fit.contrasts) if table is not None and len(table)]
    parts = [
        f"<p><strong>{escape(fit.model)}</strong>, fitted by {METHOD_NAMES[fit.method]}</p>",
        f"<p>{'<br>'.join(escape(line.strip()) for line in reading_lines(fit))}</p>",
        *(table.to_html(index=False, float_format=format_number, na_rep="", border=0) for table in tables),
        *(f'<p style="border-left: 3px solid #D55E00; padding-left: .6em">{escape(text)}</p>' for text in fit.warnings),
    ]
    # These classes keep Jupyter from reading a name with dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
