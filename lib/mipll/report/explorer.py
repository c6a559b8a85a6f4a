"""Controls for σ, M and the label ratios, with the pre-images, verdicts and bounds that follow from them."""

import base64
import html
import os
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from threading import RLock
from typing import Any, NamedTuple

import numpy as np

from mipll.diagnostics import class_bounds, learnability
from mipll.extras import needing
from mipll.report.figures import diagnosis
from mipll.report.outputs import PUBLISH
from mipll.tasks.named import TASKS
from mipll.transitions import Transition
from mipll.validation import as_count, check_choice

Own = Callable[..., Any] | Transition

MAX_ARITY = 4
MAX_CLASSES = 10
LOOSE = 0.05
_STAND_IN = "The controls appear here when this notebook runs in JupyterLab. The view above stands in for them."


class View(NamedTuple):
    """What one choice looks like. In a notebook it shows as plain HTML and an image, which need no kernel."""

    verdicts: str
    png: bytes

    def _ipython_display_(self) -> None:
        from IPython.display import display

        display({"text/html": self.verdicts, "text/plain": "<verdicts>"}, raw=True)
        display({"image/png": base64.b64encode(self.png).decode(), "text/plain": "<figure explorer>"}, raw=True)


def view(name: str, arity: int, weights: tuple[float, ...], partial_risk: float, own: Own | None = None) -> View:
    """Draw a σ of `TASKS`, or else your `own`, on classes whose ratios are in proportion to `weights`."""
    if min(weights) < 0 or not sum(weights) > 0:
        raise ValueError("give at least one class a weight above 0, and none a negative one")
    if not 0 <= partial_risk <= 1:
        raise ValueError(f"the partial risk must lie between 0 and 1, not {partial_risk:g}")
    if own is None:
        check_choice(name, TASKS, "σ")
        return _built_in_view(name, arity, tuple(weights), partial_risk)
    # A user's function is never cached, since an edit to a variable or a helper that it uses leaves it the same object.
    sigma = own if isinstance(own, Transition) else Transition.from_function(own, [len(weights)] * arity)
    return _view(name, sigma, weights, partial_risk)


@lru_cache(maxsize=64)
def _built_in_view(name: str, arity: int, weights: tuple[float, ...], partial_risk: float) -> View:
    return _view(name, TASKS[name](arity, len(weights)), weights, partial_risk)


def _view(name: str, sigma: Transition, weights: tuple[float, ...], partial_risk: float) -> View:
    result, bounds = learnability(sigma), class_bounds(sigma, np.divide(weights, sum(weights)), partial_risk)
    lines = [
        f"<b>{html.escape(name)} of {sigma.arity}, with {len(weights)} classes.</b> {html.escape(result['summary'])}"
    ]
    for condition in result["conditions"]:
        colour, mark = ("#009e73", "✓") if condition["holds"] else ("#d55e00", "✗")
        lines.append(f'<b style="color: {colour}">{mark}</b> {html.escape(condition["explanation"])}')
    limits = ", ".join(f"{row['at_most']:.3f}" for row in bounds["classes"])  # They come rounded up to 3 decimals.
    lines.append(f"Bounds on the classes' risks, rounded up, at partial risk {partial_risk:g}: {limits}")
    if loose := [row["class"] for row in bounds["classes"] if row["at_most"] - row["can_reach"] > LOOSE]:
        lines.append(
            f"<b>The bounds may be loose</b> for the classes {', '.join(loose)}: the worst classifier that was found "
            f"is over {LOOSE} below them. They still hold."
        )
    verdicts = "".join(f'<div style="line-height: 1.4; margin: 0.3em 0">{line}</div>' for line in lines)
    return View(verdicts, diagnosis.png(diagnosis.exploration(sigma, bounds)))


class Explorer:
    """Widgets that redraw `view`, starting from the same arguments. Show it as the last value of a cell.

    `own` adds σ by name: each a function of the labels, or a `Transition`, which fixes M and the classes.
    """

    def __init__(
        self,
        name: str,
        arity: int,
        weights: tuple[float, ...],
        partial_risk: float,
        own: Mapping[str, Own] | None = None,
    ) -> None:
        with needing("ipywidgets", "pipeline", "the explorer's controls"):
            import ipywidgets as widgets

        self._own = dict(own or {})
        check_choice(name, names := [*(TASKS | self._own)], "σ")
        # A slider would silently move a value that lies past its ends.
        fixed = [each for each in self._own.values() if isinstance(each, Transition)]
        most_arity = max(MAX_ARITY, as_count(arity, "arity"), *(each.arity for each in fixed))
        as_count(len(weights), "the number of weights", least=2)
        most_classes = max(MAX_CLASSES, len(weights), *(max(each.classes) for each in fixed))
        self.sigma = widgets.ToggleButtons(options=names, value=name, style={"button_width": "6em"})
        self.arity = widgets.IntSlider(arity, 1, most_arity, description="M")
        self.classes = widgets.IntSlider(len(weights), 2, most_classes, description="classes")
        self.risk = widgets.FloatText(partial_risk, step=0.005, description="partial risk")
        look = {"layout": {"width": "7em"}, "style": {"description_width": "1.5em"}}
        self.weights = [
            widgets.FloatText(weight, description=str(label), **look)
            for label, weight in enumerate([*weights, *[weights[-1]] * (most_classes - len(weights))])
        ]
        self.verdicts = widgets.HTML()
        self.image = widgets.Image(format="png", layout={"max_width": "100%", "object_fit": "contain"})
        choices = widgets.VBox([self.sigma, self.arity, self.classes, self.risk])
        boxes = widgets.HBox(self.weights, layout={"flex_flow": "row wrap", "max_width": "38em"})
        ratios = widgets.VBox([widgets.Label("The classes' relative frequencies"), boxes])
        controls = widgets.HBox([choices, ratios], layout={"flex_flow": "row wrap", "grid_gap": "0 2em"})
        self.box = widgets.VBox([controls, self.verdicts, self.image]).add_class("mipll-explorer")
        # A bound can take seconds, so one thread computes while the controls stay alive.
        self._worker, self._lock = ThreadPoolExecutor(1), RLock()
        for control in (self.sigma, self.arity, self.classes, self.risk, *self.weights):
            control.observe(self._request, "value")
        self._request()
        self.wait()

    def wait(self) -> None:
        """Return once the view shows the controls' values."""
        self._worker.submit(int).result()

    def _request(self, _change: Any = None) -> None:
        with self._lock:
            own = self._own.get(self.sigma.value)
            self.arity.disabled = self.classes.disabled = isinstance(own, Transition)
            if isinstance(own, Transition):
                self.arity.value, self.classes.value = own.arity, max(own.classes)
            for label, box in enumerate(self.weights):
                box.layout.display = None if label < self.classes.value else "none"
            weights = tuple(box.value for box in self.weights[: self.classes.value])
            self._wanted = (self.sigma.value, self.arity.value, weights, self.risk.value, own)
            self.verdicts.value, self.image.layout.display = "Computing…", "none"
        self._worker.submit(self._draw, self._wanted)

    def _draw(self, choice: tuple[Any, ...]) -> None:
        if choice is not self._wanted:
            return
        try:
            drawn = view(*choice)
        except Exception as error:  # Nothing else would show an error in this thread.
            drawn = View(f"<b>No view:</b> {html.escape(str(error))}.", b"")
        with self._lock:
            if choice is self._wanted:
                self.verdicts.value, self.image.value = drawn
                self.image.layout.display = None if drawn.png else "none"

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        # A published notebook has no kernel behind it, so there a widget could only show an error.
        live = {} if os.environ.get(PUBLISH) else self.box._repr_mimebundle_(**options)
        return {**live, "text/plain": _STAND_IN}
