"""`mipll check`."""

from mipll.cli import options
from mipll.cli.output import print_assumptions, print_json, say


def check(
    sigma: options.Sigma,
    classes: options.Classes = None,
    names: options.Names = None,
    classifiers: options.Classifiers = None,
    as_json: options.Json = False,
) -> None:
    """Say whether a classifier can be learned through σ.

    σ is the rule from a sample's hidden labels to its result. Each condition that fails comes with a counter-example.

    \b
    Example:
      mipll check xor:2
    """
    from mipll.diagnostics import learnability
    from mipll.io.sigma import load_task

    task = load_task(sigma, classes, names, classifiers)
    result = learnability(task.sigma, task.names)
    if as_json:
        return print_json(result)
    say(result["description"])
    for condition in result["conditions"]:
        mark, colour = {True: ("yes", "green"), False: ("no", "red"), None: ("?", "yellow")}[condition["holds"]]
        say()
        say(f"[{mark}] {condition['question']}", style=f"bold {colour}")
        say(condition["explanation"], indent=4)
        if condition["example"] and result["legend"]:
            say(f"By name: {condition['example']}", indent=4)
    say()
    say(result["summary"], style="bold")
    if result["legend"]:
        say(result["legend"])
    print_assumptions(result)
