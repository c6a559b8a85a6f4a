"""What a user's labels can teach, and what their model learned. Each answer is plain data, which `report` draws."""

from mipll.diagnostics.audit import audit
from mipll.diagnostics.evaluation import evaluate
from mipll.diagnostics.label_requests import rows_to_label
from mipll.diagnostics.leaks import find_leaks
from mipll.diagnostics.learnability import class_bounds, learnability
from mipll.diagnostics.ratios import label_ratios
from mipll.diagnostics.verdict import held_out_verdict

__all__ = [
    "audit",
    "class_bounds",
    "evaluate",
    "find_leaks",
    "held_out_verdict",
    "label_ratios",
    "learnability",
    "rows_to_label",
]
