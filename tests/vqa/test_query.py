import pytest

from mipll.vqa import Query
from mipll.vqa.query import Hop, Junction, Selection

START = ("Initial",)


def test_filters_gather_on_their_variable_and_junctions_keep_their_order():
    query = Query(
        [
            START,
            ("Find_Attr", "red"),
            ("Find_Attr", "red"),
            ("Relate_Reverse", "on"),
            START,
            ("Find_Name", "cup"),
            ("Or",),
        ]
    )
    left = Selection(Hop(Selection(attributes=("red",)), "on", reverse=True))
    assert query.tree == Selection(Junction(left, Selection(concepts=("cup",)), union=True))
    assert (len(query), len(query.hops)) == (7, 1)


@pytest.mark.parametrize(
    "triple", [["BLANK", "has", "long neck"], ["", "has", "long neck"], ["has", "long neck", "BLANK"]]
)
def test_reads_the_release_format(triple):
    clauses = [{"function": "Initial", "input_clause_id": None}, {"function": "KG_Find", "text_input": triple}]
    assert Query.from_vqar(clauses) == Query([START, ("KG_Find", ("has", "long neck"))])


@pytest.mark.parametrize(
    ("clauses", "message"),
    [
        ([], "one open branch, not 0"),
        ([START, START], "one open branch, not 2"),
        ([("Find_Name", "cup")], "Clause 1, Find_Name, needs 1"),
        ([START, ("And",)], "Clause 2, And, needs 2"),
        ([START, ("Count",)], "Unknown function 'Count'"),
        ([START, ("Find_Attr", None)], "Find_Attr takes a word"),
        ([START, ("KG_Find", "has")], "KG_Find takes"),
        ([("Initial", "cup")], "takes no argument"),
        (["Initial"], "A clause is a tuple"),
        ([START, *[("Relate", "on")] * 64], "may have 64 clauses"),
    ],
)
def test_refuses(clauses, message):
    with pytest.raises(ValueError, match=message):
        Query(clauses)
