"""What the notebooks use to turn records into figures, tables and verdicts."""

from mipll.report.claim import Claim
from mipll.report.outputs import publish, say, show, show_table
from mipll.report.tables import final, history, load_published, load_records, plus_minus, summarise

__all__ = [
    "Claim",
    "final",
    "history",
    "load_published",
    "load_records",
    "plus_minus",
    "publish",
    "say",
    "show",
    "show_table",
    "summarise",
]
