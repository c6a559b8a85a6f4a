"""Text to Prolog terms."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken, v_args
from lark.lexer import PatternRE, TerminalDef

from mipll.datalog.errors import DatalogError, at_line
from mipll.datalog.plain_facts import PATTERN, PlainFacts, read_facts, unescaped

MAX_NESTING = 100
MAX_DIGITS = 1000
MAX_BODY = 1000
_SYNONYMS = {"<-": ":-", "not": "\\+"}


class Tree(NamedTuple):
    """A Prolog term.

    Its `kind` is name, operator, variable, integer, decimal number, string, list, cut or aggregate. The children of
    `sum[I](X: body where G: groups)` are the lists [I] and [X], the body, and then [G] and the groups if it has any.
    """

    kind: str
    value: Any
    line: int
    start: int
    children: tuple["Tree", ...] = ()
    depth: int = 0

    def is_operator(self, operator: str) -> bool:
        return self.kind == "operator" and self.value == operator


def parse_clauses(text: str) -> list[PlainFacts | tuple[Tree, str]]:
    """Return each run of plain facts, and each other clause with its own text, on one line."""
    return [
        item if isinstance(item, PlainFacts) else (item[0], " ".join(text[item[0].start : item[1]].split()))
        for item in _parse(text, "program")
    ]


def parse_goal(text: str) -> Tree:
    """Return the one term of a query, whose full stop is optional."""
    return _parse(text, "goal")


def _parse(text: str, start: str) -> Any:
    if not isinstance(text, str):
        raise DatalogError(f"expected Datalog text, not {type(text).__name__}; Program.read takes a file's path")
    try:
        return _parser().parse(text, start=start)
    except (UnexpectedToken, UnexpectedCharacters) as error:
        if isinstance(error, UnexpectedToken) and error.token.type == "$END":
            raise at_line(error.line, "the text ends in the middle of a clause; is a full stop missing?") from None
        found = str(error.token) if isinstance(error, UnexpectedToken) else error.char
        if isinstance(error, UnexpectedToken) and error.token.type == "FACTS":
            found = re.split(r"[(:]|\.(?![0-9])", found)[0]
        hint = ""
        if found in "'\"":
            hint = "; is its closing quote missing?"
        elif not text[: error.pos_in_stream].rpartition("\n")[2].strip() and found[0].isalnum():
            hint = "; is a comma or a full stop missing before it?"
        raise at_line(error.line, f"unexpected `{found}` at column {error.column}{hint}") from None


@cache
def _parser() -> Lark:
    # An LALR parser calls the builder as it reduces, so that no input makes it recurse.
    options = {"start": ["program", "goal"], "transformer": _Builder(), "edit_terminals": _set_facts}
    return Lark.open("grammar.lark", rel_to=__file__, parser="lalr", **options)


def _set_facts(terminal: TerminalDef) -> None:
    if terminal.name == "FACTS":
        terminal.pattern = PatternRE(PATTERN)


@v_args(inline=True)
class _Builder(Transformer):
    def program(self, *clauses: tuple[Tree, int]) -> tuple[tuple[Tree, int], ...]:
        return clauses

    def facts(self, token: Any) -> PlainFacts:
        return read_facts(token, token.line)

    def clause(self, tree: Tree, end: Any) -> tuple[Tree, int]:
        return tree, end.end_pos

    def goal(self, tree: Tree, *_: Token) -> Tree:
        return tree

    def leaf(self, token: Any) -> Tree:
        value: Any = str(token)
        if token.type == "WORD":
            kind = "variable" if value[0] == "_" or value[0].isupper() else "name"
        elif token.type == "QUOTED":
            kind, value = "name", _unquote(token)
        elif token.type == "INTEGER":
            if len(value) > MAX_DIGITS:
                raise at_line(token.line, f"an integer may have at most {MAX_DIGITS:,} digits")
            kind, value = "integer", int(value)
        elif token.type == "DECIMAL":
            kind, value = "decimal number", float(value)
        else:
            kind = token.type.lower()
        return Tree(kind, value, token.line, token.start_pos)

    def terms(self, *items: Any) -> tuple[Tree, ...]:
        return items[::2]

    def compound(self, token: Token, terms: tuple[Tree, ...]) -> Tree:
        name = self.leaf(token)
        if name.kind == "variable":
            raise at_line(name.line, f"the predicate {token} must start with a lower-case letter, or be quoted")
        return _branch("name", name.value, name.line, name.start, terms)

    def aggregate(self, token: Any, _: Any, keys: Any, terms: Any, body: Tree, groups: Any, domain: Any) -> Tree:
        where = (self.listing(token, groups), domain) if groups else ()
        children = (self.listing(token, keys), self.listing(token, terms), body, *where)
        return _branch("aggregate", str(token), token.line, token.start_pos, children)

    def listing(self, token: Any, terms: tuple[Tree, ...] | None, tail: Tree | None = None) -> Tree:
        rest = (_branch("operator", "|", tail.line, tail.start, (tail,)),) if tail else ()
        return _branch("list", "[…]", token.line, token.start_pos, (*(terms or ()), *rest))

    def infix(self, left: Tree, token: Token, right: Tree) -> Tree:
        return _branch("operator", _SYNONYMS.get(token, str(token)), left.line, left.start, (left, right))

    def chain(self, *items: Any) -> Tree:
        return _branch("operator", str(items[1]), items[0].line, items[0].start, items[::2])

    def conjoin(self, left: Tree, _: Token, right: Tree) -> Tree:
        if not left.is_operator(","):
            return _branch("operator", ",", left.line, left.start, (left, right))
        check_length(children := (*left.children, right))
        return left._replace(children=children, depth=max(left.depth, right.depth + 1))

    def prefix(self, token: Any, operand: Tree) -> Tree:
        if token == "-" and operand.kind in ("integer", "decimal number"):
            return operand._replace(value=-operand.value, start=token.start_pos)
        return _branch("operator", _SYNONYMS.get(token, str(token)), token.line, token.start_pos, (operand,))


def check_length(literals: Sequence[Tree]) -> None:
    """Raise if a body is too long."""
    if len(literals) > MAX_BODY:
        raise at_line(literals[0].line, f"a body may have at most {MAX_BODY:,} literals; split it among rules")


def _branch(kind: str, value: str, line: int, start: int, children: tuple[Tree, ...]) -> Tree:
    depth = 1 + max((child.depth for child in children), default=0)
    if depth > MAX_NESTING:
        raise at_line(line, f"a term may be nested at most {MAX_NESTING} deep")
    return Tree(kind, value, line, start, children, depth)


def _unquote(token: Any) -> str:
    try:
        return unescaped(token[1:-1])
    except KeyError as error:
        raise at_line(token.line, f"the escape {error.args[0]} in {token} is not supported") from None
