"""Users' tables, label cells, columns and images, read into arrays and observations."""

from mipll.io.frames import read_table
from mipll.notices import DataWarning

__all__ = ["DataWarning", "read_table"]
