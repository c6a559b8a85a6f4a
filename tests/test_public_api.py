"""The reference is what the code says, and released_names.txt lists what must stay of it."""

import inspect
import re
from functools import reduce
from importlib import import_module
from itertools import takewhile
from pathlib import Path
from pkgutil import resolve_name

import pytest

from docs.make_reference import pages

ROOT = Path(__file__).parents[1]


def test_the_generated_reference_is_up_to_date():
    for path, page in pages().items():
        assert path.read_text(encoding="utf-8") == page, "run `make docs`"


def broken_promise(line):
    """Say why a released name or one of its released calls no longer works, if it does not."""
    path, _, arguments = line.partition("(")
    module, name = path.split(":")
    try:
        value = reduce(getattr, name.split("."), import_module(module))
    except (ImportError, AttributeError):
        try:
            value = resolve_name(f"{module}.{name}")  # a submodule
        except (ImportError, AttributeError):
            return "is gone"
    if not arguments:
        return None
    now = [each for each in inspect.signature(value).parameters.values() if not re.match("self$|_", each.name)]
    then = [each.strip() for each in re.sub(r"\([^()]*\)", "", arguments[:-1]).split(",") if each.strip()]
    by_place = [each.split("=")[0] for each in takewhile(lambda each: not each.startswith("*"), then)]
    if [each.name for each in now if each.kind is each.POSITIONAL_OR_KEYWORD][: len(by_place)] != by_place:
        return "takes its arguments in another order"
    if lost := {each.split("=")[0].lstrip("*") for each in then} - {"", *(each.name for each in now)}:
        return f"has lost {lost}"
    required = {each.name for each in now if each.default is each.empty and each.kind.name[:3] != "VAR"}
    return f"now needs {needed}" if (needed := required - set(then)) else None


def test_every_released_name_and_call_still_works():
    lines = (ROOT / "tests/released_names.txt").read_text().splitlines()[1:]
    assert {line: problem for line in lines if (problem := broken_promise(line))} == {}


@pytest.mark.parametrize(
    "call", ["no_such_task(arity)", "sum_of(classes, arity)", "sum_of(arity, *, base=10)", "sum_of(arity=2)"]
)
def test_a_removed_name_or_a_changed_call_is_found(call):
    assert broken_promise(f"mipll.tasks:{call}")


def prose(page):
    return re.sub("```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def test_links_in_the_docs_lead_to_a_file_and_a_heading():
    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), ROOT / "notebooks/README.md"]:
        for link, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)]*)\)", prose(page)):
            target = page.parent / link if link else page
            headings = re.findall(r"^#+ (.*)", prose(target), re.M) if anchor and target.is_file() else []
            anchors = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
            if not target.exists() or (anchor and anchor not in anchors):
                broken.append(f"{page.name}: {link}#{anchor}")
    assert not broken
