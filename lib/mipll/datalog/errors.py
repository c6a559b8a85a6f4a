"""What the engine raises."""


class DatalogError(ValueError):
    """A program is outside the dialect, or a query cannot be answered as it was asked."""


class BudgetError(DatalogError):
    """Reasoning went past a stated budget."""


def at_line(line: int, problem: str) -> DatalogError:
    """Return an error that points at a line of the program's text."""
    return DatalogError(f"line {line}: {problem}")
