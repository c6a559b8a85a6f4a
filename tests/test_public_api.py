"""docs/api.md pins the public surface. A line may gain an optional argument; otherwise it must stay as released."""

import inspect
import re
from importlib import import_module
from pathlib import Path

ROOT = Path(__file__).parents[1]
MODULES = ["", ".tasks", ".losses", ".theory", ".mitigation", ".datalog", ".datasets", ".datasets.mnist", ".models"]
MODULES += [".models.saved", ".training", ".training.recipe", ".estimators", ".transitions", ".vqa"]
SINGLE_NAMES = {"mipll.models.saved": ["SavedModel"], "mipll.training.recipe": ["Recipe"]}
SINGLE_NAMES["mipll.estimators"] = ["BagClassifier", "CandidateClassifier"]
INTERNAL = ("forward", "pose", "restrict", "evaluate", "losses", "replayable", "set_fit_request", "set_score_request")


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
    for section in (ROOT / "docs/api.md").read_text().split("\n## ")[1:]:
        listed |= {(section.split()[0], call) for call in re.findall(r"^- `(.*?)`", section, flags=re.MULTILINE)}
    assert {(module.__name__, call) for module, call, _ in public_surface()} == listed


def test_links_in_the_docs_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "notebooks/README.md"]:
        prose = re.sub("```.*?```", "", page.read_text(), flags=re.DOTALL)
        for link in re.findall(r"\]\((?!http)([^)#\s]+)[^)]*\)", prose):
            assert (page.parent / link).exists(), f"{page.name} links to {link}"
