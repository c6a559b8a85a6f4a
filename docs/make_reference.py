"""Write reference/api.md and reference/commands.md from the code. `make docs` runs this, and a test compares them."""

import inspect
import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import typer

from mipll.cli.app import app

FOLDER = Path(__file__).parent / "reference"
MODULES = (
    *("", ".tasks", ".losses", ".theory", ".mitigation", ".datalog", ".datasets", ".datasets.mnist", ".models"),
    *(".models.saved", ".training", ".training.recipe", ".estimators", ".io", ".diagnostics", ".transitions", ".vqa"),
)
SINGLE_NAMES = {
    "mipll.models.saved": ["SavedModel"],
    "mipll.training.recipe": ["Recipe"],
    "mipll.estimators": ["BagClassifier", "BagRegressor", "CandidateClassifier", "load"],
}
# Other parts of the package call these, and users should not.
INTERNAL = {
    *("forward", "pose", "restrict", "evaluate", "losses", "replayable", "set_fit_request", "set_score_request"),
    *("read_labels", "bag_predictions", "likeliest_results", "observed", "rule_name"),
}
INHERITED = ("predict", "predict_proba", "predict_log_proba", "save")

API = """# The public names

These names and arguments keep working in later releases, and anything else in the package may change. `help()` on a
name gives its formula, the shapes of its arguments and an example. Bad input raises `ValueError` or a subclass of it.
Ratios and probabilities may be lists, arrays or tensors, and must sum to 1 within 1e-5. `make docs` writes this page
from the code.
"""
COMMANDS = """# The commands and their options

`mipll COMMAND --help` prints the same. [Tables of bags](tables.md) and [the command line](command-line.md) explain what
the commands do with their files. `make docs` writes this page from the code.
"""


def signature(function: Any) -> str:
    parameters = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if not re.match("self$|_", each.name)]
    return re.sub(r"<function (\w+) at \w+>", r"\1", str(inspect.Signature(bare))).replace("functools.", "")


def members(cls: type) -> Iterator[tuple[str, Any]]:
    fields = [*getattr(cls, "__dataclass_fields__", ()), *getattr(cls, "_fields", ())]
    built_by_users = fields or cls.__module__.startswith(("mipll.models", "mipll.training", "mipll.estimators"))
    yield cls.__name__ + (signature(cls) if built_by_users and not issubclass(cls, Exception) else ""), cls
    inherited = [name for name in INHERITED if hasattr(cls, name) and cls.__module__.startswith("mipll.estimators")]
    for name in dict.fromkeys([*vars(cls), *inherited]):
        if not name.startswith("_") and name not in (*fields, *INTERNAL):
            member = getattr(cls, name)
            is_method = inspect.isroutine(member) and callable(member)
            yield f"{cls.__name__}.{name}{signature(member) if is_method else ''}", member


def api_page() -> str:
    lines, seen = [API], set()
    for module in (import_module(f"mipll{name}") for name in MODULES):
        lines += [f"## {module.__name__}", ""]
        for name in SINGLE_NAMES.get(module.__name__) or module.__all__:
            if inspect.ismodule(value := getattr(module, name)) or id(value) in seen:
                continue
            seen.add(id(value))
            for call, each in [(name + signature(value), value)] if inspect.isfunction(value) else members(value):
                is_plain = not callable(each) and not hasattr(each, "__get__")
                summary = "" if is_plain else _first_paragraph(inspect.getdoc(each))
                lines.append(f"- `{call}`" + (f": {summary}" if summary else ""))
        lines.append("")
    return "\n".join(lines)


def commands_page() -> str:
    lines = [COMMANDS]
    for name, command in typer.main.get_command(app).commands.items():  # type: ignore[attr-defined]
        arguments = [each.metavar for each in command.params if each.param_type_name == "argument"]
        lines += [
            f"## {name}",
            "",
            _first_paragraph(command.help),
            "",
            f"`{' '.join(['mipll', name, *arguments])} [OPTIONS]`",
        ]
        lines += ["", "| Argument or option | Meaning | Default |", "|---|---|---|"]
        for each in command.params:
            words = (
                each.metavar
                if each.param_type_name == "argument"
                else f"{', '.join(each.opts)} {each.metavar or ''}".strip()
            )
            choices = ", ".join(_choices(command.callback.__annotations__[each.name]))
            default = "" if each.default is None or each.default is False else str(each.default)
            cells = (f"`{words}`", each.help + (f" One of {choices}." if choices else ""), default)
            lines.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
        lines.append("")
    return "\n".join(lines)


def pages() -> dict[Path, str]:
    return {FOLDER / "api.md": api_page(), FOLDER / "commands.md": commands_page()}


def _choices(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for each in get_args(annotation) for choice in _choices(each)]


def _first_paragraph(text: str | None) -> str:
    return " ".join((text or "").split("\n\n")[0].split())


if __name__ == "__main__":
    for path, page in pages().items():
        path.write_text(page, encoding="utf-8")
