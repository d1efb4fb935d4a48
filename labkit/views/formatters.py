"""How a notebook shows a mark. Only markup that an untrusted notebook keeps is used."""

from html import escape
from typing import Any

from labkit.grading import Mark


def mark_as_html(mark: Mark) -> str:
    rows, explained = [], False
    for verdict in mark.verdicts:
        if not verdict.problem:
            rows.append(f'<div style="margin-left:1em">&#10003; {escape(verdict.case)}</div>')
            continue
        rows.append(
            f"<details{'' if explained else ' open'}>"
            f"<summary>&#10007; {escape(verdict.case)}</summary>"
            f'<pre style="margin:0.3em 0 0.5em 2em;white-space:pre-wrap">{escape(verdict.problem)}'
            "</pre></details>"
        )
        explained = True
    advice = "" if mark.passed else f'<div style="margin-top:0.5em">{escape(mark.advice())}</div>'
    colour = "#2e7d32" if mark.passed else "#e65100"
    return (
        f'<div style="border-left:4px solid {colour};padding:0.3em 0.8em">'
        f"<strong>{escape(mark.headline())}</strong>{''.join(rows)}{advice}</div>"
    )


def register(shell: Any) -> None:
    shell.display_formatter.formatters["text/html"].for_type(Mark, mark_as_html)
