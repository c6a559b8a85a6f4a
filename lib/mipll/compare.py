"""Run grids, and write each one's comparison: its runs and their summary as CSV, a LaTeX table and a PDF figure."""

import sys
from pathlib import Path

from mipll.experiments import command
from mipll.report import comparison


def main() -> None:
    parser = command.parser("mipll.compare", __doc__)
    parser.add_argument("--output", type=Path, default=Path("comparisons"), help="the folder (default: comparisons)")
    parser.add_argument("--metric", help="the measurement to compare (default: accuracy, or else the first)")
    arguments = parser.parse_args()
    if arguments.grids == ["*"]:
        parser.error("name the grid to compare")
    try:
        for grid in command.run(arguments):
            print(comparison.write(grid, arguments.output, arguments.metric))
    except (ValueError, OSError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
