import pytest

from vcheck import Answer
from vcheck.decisions.citing import statements_of

CONTEXTS = ("One.", "Two, as was shown [14].", "Three.")


def statements(answer, **fields):
    return statements_of(Answer(answer=answer, contexts=CONTEXTS, **fields))[0]


@pytest.mark.parametrize(
    ("marker", "cited", "bad"),
    [
        ("[1]", (0,), ()),
        ("[1][3]", (0, 2), ()),
        ("[1, 2]", (0, 1), ()),
        ("[1;3]", (0, 2), ()),
        ("[1-3]", (0, 1, 2), ()),
        ("[2–3]", (1, 2), ()),
        ("[^2]", (1,), ()),
        ("[doc2]", (1,), ()),
        ("[Source 1, Source 3]", (0, 2), ()),
        ("(Passages 1 and 3)", (0, 2), ()),
        ("【2】", (1,), ()),
        ("[2](https://example.org/a)", (1,), ()),
        ("[4]", (), ("[4]",)),
        ("[0]", (), ("[0]",)),
        ("[1][7]", (0,), ("[7]",)),
        ("[2-5]", (1, 2), ("[2-5]",)),
    ],
)
@pytest.mark.parametrize(
    "form", ["Aspirin thins blood {}. Rest helps.", "Aspirin thins blood.{} Rest helps."]
)
def test_citations(marker, cited, bad, form):
    first, second = statements(form.format(marker))
    assert (first.cited, first.bad_citations) == (cited, bad)
    assert first.bare == "Aspirin thins blood."
    assert (second.bare, second.cited) == ("Rest helps.", ())


def test_citations_in_a_list_or_on_a_line_of_their_own():
    found = statements("Aspirin thins blood [3], [1].\n\nRest helps.\n\n[2]\n\n[3] Ice helps.")
    assert [(each.bare, each.cited) for each in found] == [
        ("Aspirin thins blood.", (0, 2)),
        ("Rest helps.", (1,)),
        ("Ice helps.", (2,)),
    ]


@pytest.mark.parametrize(
    "sentence",
    [
        "The median age was 41 years [30-58].",
        "The odds ratio was 1.4 [1.1, 1.9].",
        "It was decided in Smith v Jones [2019].",
        "Read `items[7]` to get the value.",
        "It was shown [14].",
    ],
)
def test_other_brackets_cite_nothing_and_stay(sentence):
    [statement] = statements(sentence)
    assert (statement.bare, statement.cited, statement.bad_citations) == (sentence, (), ())


def test_headings_lead_ins_refusals_and_a_list_of_sources_are_no_claims():
    answer = (
        "## Side effects\n\nHere are the main ones:\n- Nausea [1]\n- Rash\n\n"
        "The passages do not mention children. I hope this helps!\n\n"
        "Sources:\n[1] Smith J. A study of rashes. Lancet.\n[2] Leaflet\n\nDouble the dose at night."
    )
    assert [each.sentence.text for each in statements(answer)] == [
        "- Nausea [1]",
        "- Rash",
        "Double the dose at night.",
    ]
    assert statements("I don't know.") == []


def test_a_pronoun_or_a_list_item_keeps_its_antecedent():
    found = statements(
        "Aspirin is old [1]. It thins blood. Rest helps.\n\nCommon side effects:\n- Rash\n- Nausea"
    )
    lead_in = "Common side effects:"
    assert [each.antecedent for each in found] == ["", "Aspirin is old.", "", lead_in, lead_in]


def test_the_manifests_sentences_are_used_only_if_the_answer_holds_them():
    answer = "Rest helps, ice helps. Rest helps."
    own = statements(answer, sentences=("Rest helps,", "ice helps.", "Rest helps."))
    assert [each.sentence[1:] for each in own] == [(0, 11), (12, 22), (23, 34)]
    assert [each.sentence[1:] for each in statements(answer, sentences=("Rest is good.",))] == [
        (0, 22),
        (23, 34),
    ]
