import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.fake_openai import table
from support.runs import score_with
from support.scripted import scripted
from support.training import dose_rows
from vcheck.manifests.errors import ConfigError, InputError
from vcheck.manifests.rows import build_row
from vcheck.studies.training_rows import STYLES, chat_of, lesson_of, split_rows


def row(**fields):
    return build_row({"contexts": ["A source."], "answer": "A claim.", "label": 0} | fields, dataset="main")


ROWS = [build_row(fields, dataset="") for fields in dose_rows(200)]


@settings(max_examples=15)
@given(st.floats(0.1, 0.9), st.randoms(use_true_random=True))
def test_groups_stay_whole_whatever_the_order(share, rng):
    split = split_rows(rng.sample(ROWS, len(ROWS)), share)
    assert split == split_rows(ROWS, share)
    assert not {each.group for each in split.train} & {each.group for each in split.held_out}
    assert len(split.train) + len(split.held_out) == len(ROWS)
    assert len(split.held_out) / len(ROWS) == pytest.approx(share, abs=0.12)


def test_an_ablation_is_measured_on_the_same_rows():
    rows = [*ROWS, *(row(dataset="synth", answer=f"Claim {n}.", group=f"s{n}") for n in range(30))]
    whole, ablated = split_rows(rows, 0.2), split_rows(rows, 0.2, only=["doses"])
    assert ablated.held_out == whole.held_out
    assert {each.dataset for each in ablated.train} == {"doses"}
    assert ablated.dropped == {"left out by --only": len(whole.train) - len(ablated.train)}
    assert ablated.digest() != whole.digest()
    with pytest.raises(ConfigError, match="Did you mean 'doses'"):
        split_rows(rows, 0.2, only=["dose"])


def test_nothing_of_a_held_out_row_is_trained_on():
    split = split_rows(
        [
            row(id="held", split="test", group="a", question="Why?"),
            row(id="same group", split="dev", group="a", answer="Other."),
            row(id="same text", split="dev", group="b", question="Why?"),
            row(id="asked elsewhere", split="dev", group="c", question="why?", dataset="other"),
            row(id="own group", split="dev", group="d", question="Why?", answer="Other."),
            row(id="unlabelled", split="dev", group="e", label=None),
            row(id="empty", split="dev", group="f", contexts=[" "]),
        ],
        "test",
    )
    assert ([each.id for each in split.train], [each.id for each in split.held_out]) == (
        ["own group"],
        ["held"],
    )
    assert sorted(split.dropped.values()) == [1, 1, 3]


def test_unlabelled_rows_are_refused_with_the_cause():
    with pytest.raises(InputError, match="1 with no label"):
        split_rows([row(label=None)], 0.2)


@pytest.mark.parametrize(
    ("label", "meta", "trace", "expected"),
    [
        (0, {}, "It says so [1].\n**[Attributable]**.", ("faithful", "It says so [1].")),
        (0, {}, "It is open. [Not Attributable]", ("faithful", "")),
        (1, {}, "It says so. [Attributable]", ("unsupported", "")),
        (1, {}, "It says no. [Contradictory]", ("contradicted", "It says no.")),
        (1, {"class": "unsupported"}, "It says no. [Contradictory]", ("unsupported", "")),
        (1, {"class": "contradicted"}, "It says no.", ("contradicted", "It says no.")),
        (1, {"class": "Contradiction"}, "", ("contradicted", "")),
        (1, {"original_label": "CONTRADICT"}, "", ("contradicted", "")),
        (0, {"class": "contradicted"}, "It says no.", ("faithful", "")),
        (0, {"original_label": "CONTRADICT"}, "It says no.", ("faithful", "")),
    ],
)
def test_reasoning_is_kept_only_if_it_ends_on_the_rows_class(label, meta, trace, expected):
    assert lesson_of(row(label=label, meta=meta), trace) == expected


def test_an_unknown_class_names_its_row():
    with pytest.raises(InputError, match=r"Row r1 of main .* Did you mean 'faithful'"):
        lesson_of(row(id="r1", meta={"class": "faithfull"}), "")


@pytest.mark.parametrize("target", STYLES)
def test_a_served_model_is_asked_and_read_as_it_was_taught(tmp_path, serve, target):
    fields = dose_rows(2)[1] | {"question": "How much?", "meta": {"class": "contradicted"}}
    taught = build_row(fields, dataset="")
    server = serve(scripted(lambda system, prompt: lesson_of(taught, "It says no.").reply(target)))
    (record,) = score_with(tmp_path, table(server, read=STYLES[target]), [fields])
    assert server.received[0].json["messages"] == chat_of(taught, target)
    assert record["classes"]["contradicted"] == 1
