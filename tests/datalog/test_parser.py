import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mipll.datalog import DatalogError, Program, quote
from tests.datalog.oracle import by_problog, possible

TOKENS = "a p(X) p(1) X 1 0.5 :: :- , ; . . ( ) \\+ is = < - query(a) [ ] ' fail"
NUMBERS = "0.5::n(-7). 0.4::n(2). 0.3::n(3). 0.2::e(2, 3). 0.6::e(3, 3).\n"


@pytest.mark.filterwarnings("ignore:The use of")
@pytest.mark.parametrize(
    "rules",
    [
        "q(Z) :- n(X), n(Y), Z is X // Y + X mod Y * 2 - abs(X).",
        "q(Z) :- n(X), Z is -X + 2 ** 3 - max(X, 0) - min(1, X) - 1.",
        "q(Z) :- n(X), n(Y), Z is (X /\\ Y) + (X \\/ 8) + (X xor Y) + X div 2.",
        "q(X) :- n(X), n(Y), X + 1 =:= Y.",
        "q(X) :- n(X), n(Y), X =\\= Y, X >= Y, \\+ X < 3.",
        "q(X) :- n(X), n(Y), X \\== Y, X>(-7), X =< Y.",
        "q(Y) :- n(X), Y = X, a = Z, Z == a.",
        "q(X) :- n(X), 3 is X + 1.",
        "q(Y) :- n(X), X \\= 2, Y is 10 // (X - 2).",
        "q(Y) :- n(X), between(0, X, Y).",
        "q(X) :- n(X), between(1, 2, X).",
        "q(X) :- n(X), \\+ e(X, _).",
        "q(X) :- n(X), not(e(Y, Y)), not n(2).",
        "q(X) <- n(X), true.",
        "q(1) :- e(_, _). q(2) :- e(X, X). q(3) :- n(_), fail.",
        "0.5::q(1) :- n(_).",
        "0.5::q(1) :- n(X), n(Y), X < Y.",
        "1/3::q(X); 0.25::q(0) :- n(X).",
        "1e-1::q('New York'). /* q(a).\n */ 1::q(b). % q(c).",
        "q(X) :- n(X) ; e(X, _).",
        "q(X) :- n(X), (X < 0 ; e(X, Y), n(Y) ; fail).",
        "q(X) :- n(X), n(Y), (X = 2 ; Y = 3, X < 0).",
        "q(X) :- n(Z), (X = 1, Y = Z ; X = 2, Y = 3), n(Y).",
        "q(X) :- (n(X) ; e(_, X)), (e(X, 3) ; \\+n(-7)).",
        "0.5::q(1) :- n(2) ; n(3).",
        "0.5::q(X) :- n(X) ; e(X, 3).",
        "0.5::q(1) :- n(X), (e(X, 3) ; X < 3).",
        "0.5::coin(X). q(X) :- n(X), coin(X), Y is X + 1, \\+coin(Y).",
        "0.3::h(X); 0.6::t(X). q(X) :- n(X), h(X), \\+t(X), t(2).",
        "same(X, X). q(X) :- n(X), same(X, 2).",
        "0.9::f(0, 1). f(N, F) :- N > 0, M is N - 1, f(M, G), F is G * N. q(F) :- f(5, F).",
        "0.5::q(1). 0.5::q(Y) :- between(2, 6, Y), X is Y - 1, \\+q(X).",
        "0.5::u(0). 0.7::u(T) :- T > 0, S is T - 1, \\+u(S). q(X) :- n(X), u(X).",
        "m(X, Y) :- n(X), n(Y), X < Y. q(X) :- m(X, Y), \\+q(Y).",
        "q(1) :- \\+true. q(2) :- \\+fail, n(2).",
        ".5::q(1). .25::q(X) :- n(X).",
        ":- unknown(fail). q(X) :- n(X), \\+ghost(X). q(9) :- ghost(9).",
        "q(0). q(Y) :- q(X), X < 4, Y is X + 1, \\+ n(Y).",
    ],
)
def test_a_construct_means_what_it_does_in_problog(rules):
    text = f"{NUMBERS}{rules}\nquery(q(_))."
    expected = possible(by_problog(text))
    assert expected
    assert Program.parse(text).query() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("clause", "message"),
    [
        ("0.6::a; 0.5::b.", "`0.6::a; 0.5::b.` sum to 1.1"),
        ("1.5::a.", "probability 1.5"),
        ("-0.5::a.", "probability -0.5"),
        ("1/0::a.", "division by zero"),
        ("0.5::a; b.", "needs a probability"),
        ("t(_)::a.", "compound term `t(…)` is not supported as a probability"),
        ("P::a :- w(P).", "variable `P` is not supported as a probability"),
        ("p(X) :- q(X), X < Y.", "nothing binds the variable Y"),
        ("p(X) :- q(Z), X is Y + Z.", "nothing binds the variable Y"),
        ("0.5::p(X); 0.5::p(Y).", "nothing binds the variable X"),
        ("p :- q(X), " + "(X < 1 ; X > 2), " * 10 + "r.", "at most 1,000 ways"),
        ("0.5::p :- q(X) ; r(X, Y).", "the same variables"),
        ("p(f(a)).", "compound term `f(…)`"),
        ("p([1, 2 | T]).", "list"),
        ('p("text").', "string"),
        ("p(1.5).", "decimal number `1.5`"),
        ("p :- \\+ (q; r).", "disjunction"),
        ("p :- (q -> r).", "if-then-else"),
        ("p :- q, !.", "cut"),
        ("p :- \\+ (q, r).", "conjunction"),
        ("\\+p :- q.", "negation"),
        ("p(Y) :- q(X), Y is X / 2.", "real division"),
        ("p(Y) :- q(X), Y is sqrt(X).", "`sqrt(…)` is not supported in integer arithmetic"),
        ("p(Y) :- q(X), Y = X + 1.", "operator `+`"),
        ("p :- q(X), X <= 2.", "write `=<`"),
        ("p :- q(X), X @< a.", "operator `@<`"),
        ("p :- q(X), X.", "variable `X`"),
        (":- use_module(library(lists)).", "directive"),
        ("p :- query(q).", "query/1"),
        ("evidence(p(X)).", "must be ground"),
        ("evidence(p, maybe).", "true or false"),
        ("Edge(a, b).", "lower-case"),
        ("p(a", "ends in the middle"),
        ("p(a)", "full stop"),
        ("p('a).", "closing quote"),
        ("p('\\x41').", "escape"),
        ("p(a,, b).", "unexpected `,` at column 5"),
        pytest.param("p(Y) :- Y is " + "-(" * 5000 + "a" + ")" * 5000 + ".", "nested at most 100", id="nesting"),
        pytest.param("p(" + "9" * 5000 + ").", "digits", id="digits"),
        pytest.param("p :- " + "q, " * 1000 + "q.", "1,000 literals", id="body"),
    ],
)
def test_anything_else_is_refused_by_name_and_line(clause, message):
    with pytest.raises(DatalogError, match=f"^line 3: .*{re.escape(message)}"):
        Program.parse(f"ok.\n% a comment\n{clause}")


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("p(Y) :- n(X), Y is 1 // X.", "arithmetic failed.*by zero"),
        ("p(Y) :- n(X), Y is 2 ** (X - 1).", "not an integer"),
        ("p(Y) :- n(X), Y is 9 ** 9 ** 9.", "4,096 bits"),
        ("p(2). p(Y) :- p(X), Y is X * X.", "4,096 bits"),
        ("p(X) :- s(X), X > 1.", "X is a, but arithmetic needs an integer"),
        ("p(X) :- n(Y).", "neither the body nor the goal binds the variable X"),
        ("0.5::p(X).", "binds the variable X"),
        ("p(X) :- findall(X, X, X).", "findall/3 has no fact or rule"),
    ],
)
def test_a_fault_found_while_reasoning_names_its_line(rule, message):
    with pytest.raises(DatalogError, match=f"^line 2: .*{message}"):
        Program.parse(f"n(0). s(a).\n{rule}").query("p(X)")


def test_negation_in_a_cycle_shows_all_its_rules():
    with pytest.raises(DatalogError, match="not stratified") as error:
        Program.parse("p :- \\+q.\nr :- p.\nq :- p.")
    assert str(error.value).splitlines()[1:] == ["  line 1: p :- \\+q.", "  line 3: q :- p."]


def test_a_ground_cycle_through_negation_shows_its_rule():
    with pytest.raises(DatalogError, match=r"win\([ab]\) depends on its own negation.*\n  line 2: win"):
        Program.parse("move(a, b). move(b, a).\nwin(X) :- move(X, Y), \\+win(Y).").query("win(a)")


@pytest.mark.parametrize(
    "fact",
    ["p(a, -3,'b c', 'x,y', '', b_1)", "p", "p(007)", "mod(is)", "querying(é)", r"p('O''Hare', 'a\\\'b\n', '; .')"],
)
@pytest.mark.parametrize(
    "probability", ["", "0.25::", ".5 :: ", "1::", "2.5e-3::", "1/6::", "3 / 30 ::", "0.2::q(1); 1/4::r ;\n.5::"]
)
def test_a_plain_fact_reads_as_it_does_by_the_whole_grammar(fact, probability):
    goal = f"{fact}."
    quick, slow = (Program.parse(f"a.{chr(10)}{probability}{fact}{end} b.") for end in (".", " :- true."))
    assert (quick.inputs, quick.query(goal)) == (slow.inputs, slow.query(goal))
    assert all(quick.query(goal).values())


@pytest.mark.parametrize("faulty", ["7/6::a", "2::a", "0.7::a;\n 0.4::b(1)", "1/0::a", "a; 0.5::b", "0.5::a; b"])
def test_a_faulty_plain_fact_is_named_with_its_line(faulty):
    with pytest.raises(DatalogError, match=r"^line 3: .*probabilit"):
        Program.parse(f"p(1). % 0.5::x; y.\n0.5::q;0.5::r.\n{faulty}. p(2).")


def test_a_plain_choice_holds_at_most_one_member():
    program = Program.parse("1/4::c(a); 1/2::c(b). 1/2::c(d). both :- c(a), c(b). apart :- c(a), c(d).")
    assert program.query("both", "apart") == {"both": 0, "apart": 0.125}


def test_lines_are_counted_through_plain_facts():
    with pytest.raises(DatalogError, match=r"^line 2502: unexpected `b` at column 1; is a comma"):
        Program.parse("p(1).\n" * 2500 + "q :- a\nb(1). c.")


def test_names_that_look_like_operators_or_numbers_stay_names():
    program = Program.parse("is_a(is, mod). nothing(not). p('a'). p(a). p('1'). p(1). p('it''s'). p('50%').")
    assert list(program.query("is_a(X, Y)", "nothing(X).")) == ["is_a(is,mod)", "nothing(not)"]
    assert list(program.query("p(X)")) == ["p(1)", "p('1')", "p('50%')", "p(a)", "p('it\\'s')"]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.text() | st.integers())
def test_quoting_survives_parsing(constant):
    assert Program.parse(f"p({quote(constant)}).").compile("p(X)").answers == (("p", constant),)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(TOKENS.split())))
def test_any_text_is_answered_or_refused(tokens):
    try:
        found = Program.parse("0.5::a. p(2)." + " ".join(tokens)).query("a")
    except DatalogError as error:
        assert "line" in str(error)
    else:
        assert 0.5 <= found["a"] <= 1


def test_a_caret_is_refused_since_problog_binds_it_unlike_other_prologs():
    with pytest.raises(DatalogError, match=r"line 1.*\^"):
        Program.parse("x(X) :- Y = 2, X is -Y ^ 2.")
