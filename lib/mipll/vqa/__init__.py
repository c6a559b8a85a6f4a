"""Visual question answering: perception gives probabilistic facts, and Datalog answers VQAR's queries from them."""

from mipll.vqa.facts import Facts
from mipll.vqa.knowledge import Knowledge
from mipll.vqa.metric import recall_at_k
from mipll.vqa.program import answer_probabilities, problog_text, scene_program
from mipll.vqa.query import Query

__all__ = ["Facts", "Knowledge", "Query", "answer_probabilities", "problog_text", "recall_at_k", "scene_program"]
