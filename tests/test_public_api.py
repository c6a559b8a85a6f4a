"""docs/reference/api.md lists the public surface, and released_names.txt what must stay of it."""

import inspect
import re
from functools import reduce
from importlib import import_module
from itertools import takewhile
from pathlib import Path
from pkgutil import resolve_name

import pytest

ROOT = Path(__file__).parents[1]
MODULES = ["", ".tasks", ".losses", ".theory", ".mitigation", ".datalog", ".datasets", ".datasets.mnist", ".models"]
MODULES += [
    ".models.saved",
    ".training",
    ".training.recipe",
    ".estimators",
    ".io",
    ".diagnostics",
    ".transitions",
    ".vqa",
]
SINGLE_NAMES = {"mipll.models.saved": ["SavedModel"], "mipll.training.recipe": ["Recipe"]}
SINGLE_NAMES["mipll.estimators"] = ["BagClassifier", "CandidateClassifier", "load"]
INTERNAL = (
    "forward",
    "pose",
    "restrict",
    "evaluate",
    "losses",
    "replayable",
    "read_labels",
    "set_fit_request",
    "set_score_request",
)


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if not re.match("self$|_", each.name)]
    return re.sub(r"<function (\w+) at \w+>", r"\1", str(inspect.Signature(bare))).replace("functools.", "")


def public_surface():
    """Yield (module, call, object) for every public function, class, method and property."""
    seen = set()
    for module in (import_module(f"mipll{name}") for name in MODULES):
        for name in SINGLE_NAMES.get(module.__name__) or module.__all__:
            value = getattr(module, name)
            if inspect.ismodule(value) or id(value) in seen:
                continue
            seen.add(id(value))
            if inspect.isfunction(value):
                yield module, name + signature(value), value
            else:
                yield from ((module, *member) for member in members(value))


def members(cls):
    fields = [*getattr(cls, "__dataclass_fields__", ()), *getattr(cls, "_fields", ())]
    built_by_users = fields or cls.__module__.startswith(("mipll.models", "mipll.training", "mipll.estimators"))
    yield cls.__name__ + (signature(cls) if built_by_users and not issubclass(cls, Exception) else ""), cls
    for name in vars(cls):
        if not name.startswith("_") and name not in (*fields, *INTERNAL):
            member = getattr(cls, name)
            is_method = inspect.isroutine(member) and callable(member)
            yield f"{cls.__name__}.{name}{signature(member) if is_method else ''}", member


def test_the_reference_lists_exactly_the_public_names_and_signatures():
    listed = set()
    for section in (ROOT / "docs/reference/api.md").read_text().split("\n## ")[1:]:
        listed |= {(section.split()[0], call) for call in re.findall(r"^- `(.*?)`", section, flags=re.MULTILINE)}
    assert {(module.__name__, call) for module, call, _ in public_surface()} == listed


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


def test_links_in_the_docs_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), ROOT / "notebooks/README.md"]:
        prose = re.sub("```.*?```", "", page.read_text(), flags=re.DOTALL)
        for link in re.findall(r"\]\((?!http)([^)#\s]+)[^)]*\)", prose):
            assert (page.parent / link).exists(), f"{page.name} links to {link}"
