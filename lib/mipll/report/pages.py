"""An executed notebook as a small HTML page, which needs no script and shares its figures' files."""

import re
from pathlib import Path
from typing import Any

import mistune
import nbformat
from latex2mathml.converter import convert
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from mipll.report.outputs import NOTICE

CODE_STYLE = HtmlFormatter().get_style_defs(".highlight")


class _Renderer(mistune.HTMLRenderer):
    def inline_math(self, text: str) -> str:
        return convert(text)

    def block_math(self, text: str) -> str:
        return f'<div class="wide">{convert(text, display="block")}</div>'

    def link(self, text: str, url: str, title: str | None = None) -> str:
        return super().link(text, re.sub(r"^(\w+)\.ipynb", r"\1.html", url), title)


_markdown: Any = mistune.create_markdown(renderer=_Renderer(), plugins=["table", "math"])


def blocks(notebook: Path, figures: Path) -> list[dict[str, str]]:
    """Return the notebook's parts in order. Each has its `html`, its `text`, or an `image` and its `name`."""
    parts = []
    for cell in nbformat.read(notebook, as_version=4).cells:
        if NOTICE in cell.metadata.get("tags", ()):
            continue
        if cell.cell_type == "markdown":
            # The parser takes display maths only with the dollars on lines of their own.
            parts.append({"html": _markdown(re.sub(r"\$\$(.+?)\$\$", r"$$\n\1\n$$", cell.source, flags=re.DOTALL))})
        else:
            parts.append({"html": highlight(cell.source, PythonLexer(), HtmlFormatter())})
            parts += [_output(output.get("data") or {"text/plain": output.text}, figures) for output in cell.outputs]
    return parts


def _output(data: dict[str, str], figures: Path) -> dict[str, str]:
    if "image/png" in data:
        name = data.get("text/plain", "").removeprefix("<figure ").removesuffix(">")
        shared = (figures / f"{name}.png").is_file()
        source = (
            f"../{figures.name}/{name}.png" if shared else f"data:image/png;base64,{''.join(data['image/png'].split())}"
        )
        return {"image": source, "name": name.replace("_", " ")}
    if "text/markdown" in data:
        return {"html": _markdown(data["text/markdown"])}
    return (
        {"html": f'<div class="wide">{data["text/html"]}</div>'}
        if "text/html" in data
        else {"text": data["text/plain"]}
    )
