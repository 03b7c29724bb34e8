import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlcore.labs.composition import Part, compose
from mlcore.labs.reports import parse_report
from mlcore.labs.rules import GROUPINGS, ClassRule

FOUR, MERGED, SIX = ClassRule("com_cod_cap_ua"), ClassRule("caox_cap_ua"), ClassRule("six_minerals")
DEFAULT, SIXTY = ClassRule(), ClassRule(threshold=60)


@pytest.mark.parametrize("name", ["whewellite", "weddellite", "uric acid", "struvite", "brushite", "cystine"])
def test_a_bare_mineral_is_a_pure_stone(name):
    assert {rule.classify(parse_report(name)).name for rule in (DEFAULT, SIX, ClassRule(threshold=100))} == {name}


@pytest.mark.parametrize(
    ("rule", "text", "name"),
    [
        (DEFAULT, "40% COM, 30% COD, 30% UA", "whewellite"),
        (DEFAULT, "40% COM, 30% UA, 30% uric acid dihydrate", "uric acid"),
        (DEFAULT, "40% COM, 30% dahllite, 30% hydroxyapatite", "apatite"),
        (DEFAULT, "60% COM, 40% calcium oxalate", "whewellite"),
        (DEFAULT, "mainly struvite, with apatite", "struvite"),
        (DEFAULT, "cystine, trace apatite", "cystine"),
        (DEFAULT, "Nidus: 100% apatite. Body: 100% COM", "whewellite"),
        (DEFAULT, "Body: 100% COM. Shell: 70% COM, 30% COD", "whewellite"),
        (DEFAULT, "Nidus: apatite. Body: COM", "whewellite"),
        (SIXTY, "60% COM, 40% COD", "whewellite"),
        (SIXTY, ">90% struvite, apatite present", "struvite"),
        (FOUR, "40% COM, 30% brushite, 30% calcium phosphate", "CaP"),
        (MERGED, "30% COM, 30% COD, 40% UA", "CaOx"),
        (MERGED, "calcium oxalate", "CaOx"),
        (MERGED, "COM and COD", "CaOx"),
    ],
)
def test_classes(rule, text, name):
    assert rule.classify(parse_report(text)) == (name, "")


@pytest.mark.parametrize(
    ("rule", "text", "reason"),
    [
        (DEFAULT, "COM 50 COD 50", "tie"),
        (DEFAULT, "90% calcium oxalate, 10% apatite", "hydrate"),
        (FOUR, "calcium oxalate", "hydrate"),
        (DEFAULT, "40% UA, 30% COM, 30% calcium oxalate", "would decide"),
        (DEFAULT, "40% COM, 35% COD, 25% calcium oxalate", "would decide"),
        (DEFAULT, "100% calcium phosphate", "form"),
        (DEFAULT, "COM and apatite", "would decide"),
        (DEFAULT, "40% COM, apatite present, struvite present", "would decide"),
        (DEFAULT, "100% quartz", "not a class"),
        (DEFAULT, "Nidus: apatite", "nidus"),
        (DEFAULT, "Core: 100% UA. Shell: 100% COM", "layers differ"),
        (SIXTY, "55% COM, 45% COD", "Mixed"),
        (SIXTY, "mainly COM, some COD", "would decide"),
        (SIX, "60% apatite, 40% struvite", "Mostly apatite"),
        (FOUR, "70% struvite, 30% apatite", "Mostly struvite"),
    ],
)
def test_nothing_is_forced_into_a_class(rule, text, reason):
    verdict = rule.classify(parse_report(text))
    assert verdict.name is None
    assert reason in verdict.reason


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 10), min_size=4, max_size=4).map(sorted), st.sampled_from(list(GROUPINGS)))
def test_a_class_holds_however_the_unstated_oxalate_divides(cuts, grouping):
    com, cod, uric, apatite, unstated = (10 * (end - start) for start, end in zip([0, *cuts], [*cuts, 10], strict=True))

    def name(**shares):
        parts = [Part(key, share, "exact") for key, share in (shares | {"uric_acid": uric, "apatite": apatite}).items()]
        return ClassRule(grouping).classify(compose(parts)).name

    if given_class := name(com=com, cod=cod, calcium_oxalate=unstated):
        assert name(com=com + unstated, cod=cod) == name(com=com, cod=cod + unstated) == given_class
