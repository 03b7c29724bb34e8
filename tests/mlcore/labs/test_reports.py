"""The wordings are invented and model-labelled; none is a real report."""

import contextlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlcore.errors import Refusal
from mlcore.labs.components import NAMES
from mlcore.labs.composition import LAYERS, Part, compose
from mlcore.labs.reports import MAX_LENGTH, parse_report
from mlcore.labs.tokens import component_named
from mlcore.labs.vocabulary import WORDS

seeded = settings(derandomize=True, deadline=None, max_examples=150)

SMALL_PRINT = """
INTERPRETIVE INFORMATION: Stone analysis
Stones grow as crystals in a matrix of protein and
blood. Matrix components are not reported. Uric acid and cystine are soluble in alkali.
"""
FULL_REPORT = """Northside Laboratory, 12 Main Street, Springfield, CA 90001
Patient: P-17   DOB: 01/02/1960   Accession No. 2024-00123
Collected: 2024-03-05 10:30
Source: Left ureter
Description: 3 brown fragments with dried blood, 4 x 3 x 2 mm
Weight: 45.2 mg
Method: FTIR spectroscopy
Composition (LOINC 9795-6):
1. Calcium Oxalate, Monohydrate ........ 85 %
2. Hydroxylapatite ..................... 15 %
Total: 100 %
Calcium oxalate is the most common component, found in 80% of stones.
Questions: www.example.com
Page 1 of 1
"""

READ = {
    FULL_REPORT: "com 85, hydroxyapatite 15",
    "Calculi composed primarily of:\nuric acid." + SMALL_PRINT: "uric_acid",
    "Composed primarily of\n70% calcium oxalate\nmonohydrate, and\n30% struvite." + SMALL_PRINT: "com 70, struvite 30",
    "1st Constituent: 60% Uric acid 2nd Constituent: 40% Calcium oxalate dehydrate": "uric_acid 60, cod 40",
    "Ca oxalate dihydrate\nCa oxalate monohydr. 90 %\nUric acid %\nMg NH4 PO4 (Struvite) 10 %\nCystine": (
        "com 90, struvite 10"
    ),
    "Ca oxalate monohydr. 90 % Calcium phosphate 10 %": "com 90, calcium_phosphate 10",
    "Uric acid\nWhewellite\n95%\nCystine\nBrushite\n5%": "com 95, brushite 5",
    "80%\nwhewellite\n20%\nweddellite": "com 80, cod 20",
    "Component\tPercent\nCOM\t60\nCOD\t40\nUA\t0": "com 60, cod 40",
    "whewellite, 80%, weddellite, 20%": "com 80, cod 20",
    "whewellite (80%), 20 percent weddellite": "com 80, cod 20",
    "COM80%COD20%": "com 80, cod 20",
    "- 80% COM\n- 20% COD": "com 80, cod 20",
    "COM - 80%; COD-20%": "com 80, cod 20",
    "1) COM 80% 2) COD 20%": "com 80, cod 20",
    "CAOX 75 CALP 20 MGAP 0 MATRIX 5": "calcium_oxalate 75, calcium_phosphate 20, matrix 5",
    "C1 70 C2 20 AU2 8 AU 2": "com 70, cod 20, uric_acid_dihydrate 8, uric_acid 2",
    "CaC₂O₄·H₂O 60%, CaC2O4.2H2O 40%": "com 60, cod 40",
    "33% COM, 33% COD, 33% CAP": "com 33, cod 33, calcium_phosphate 33",
    "Oxalate de calcium monohydraté (whewellite) : 62,5\u00a0%\nPhosphate ammoniaco-magnésien hexahydraté : 37,5 %": (
        "com 62.5, struvite 37.5"
    ),
    "Calcul de 35 mg composé d'acide urique anhydre (90 %) et d\u2019urate d\u2019ammonium (10 %). Pas de cystine.": (
        "uric_acid 90, ammonium_urate 10"
    ),
    "Whewellite majoritaire, traces de carbapatite et de protéines": "com, carbonate_apatite, protein",
    "Der Stein besteht zu ca. 80 % aus Calciumoxalat-Monohydrat und zu 20 % aus Harnsäuredihydrat.": (
        "com 80, uric_acid_dihydrate 20"
    ),
    "Whewellit 100 %, Spuren von Dahllit. Zystin nicht nachweisbar.": "com 100, carbonate_apatite",
    "Harnsäurestein": "uric_acid",
    "Oxalato cálcico dihidrato 70%, estruvita 30%": "cod 70, struvite 30",
    "Ossalato di calcio monoidrato 100%, tracce di acido urico": "com 100, uric_acid",
    "Calcium oxalate (80% monohydrate, 20% dihydrate)": "com 80, cod 20",
    "Calcium oxalate: monohydrate 80%, dihydrate 20%": "com 80, cod 20",
    "Calcium oxalate 90% (monohydrate 70%, dihydrate 20%), apatite 10%": "com 70, cod 20, apatite 10",
    "90% calcium oxalate monohydrate and dihydrate, 10% apatite": "calcium_oxalate 90, apatite 10",
    "calcium oxalate mono- and dihydrate": "com, cod",
    "Calcium oxalate 100% (whewellite)": "com 100",
    "Calcium oxalate stone: 80% COM, 20% COD": "com 80, cod 20",
    "80% COM, 20% COD. Interpretation: calcium oxalate stone.": "com 80, cod 20",
    "100% cystine\nResult: 100% cystine": "cystine 100",
    "60% uric acid, 40% uric acid dihydrate": "uric_acid 60, uric_acid_dihydrate 40",
    "100% calcium phosphate (brushite)": "brushite 100",
    "calcium hydrogen phosphate dihydrate 50% sodium acid urate monohydrate 50%": "brushite 50, sodium_urate 50",
    "magnesium ammonium phosphate monohydrate": "dittmarite",
    "2.8-Dihydroxyadenin 97,2 %, Protein 2,8 %": "dihydroxyadenine 97.2, protein 2.8",
    "95% whewellite, <5% apatite": "com 95, apatite",
    "Struvite > 90 %, carbapatite less than 10%": "struvite, carbonate_apatite",
    "70% whewellite, remainder apatite": "com 70, apatite 30",
    "whewellite 100% trace struvite": "com 100, struvite",
    "100% whewellite with apatite": "com 100, apatite",
    "60% whewellite, 40% other (Blorbite)": "com 60, other:blorbite 40",
    "Uric acid. No evidence of cystine, xanthine, or struvite.": "uric_acid",
    "whewellite, cystine not detected": "com",
    "100% COM. Cystine, struvite and xanthine were not detected.": "com 100",
    "Cystine: negative Uric acid: positive Struvite: negative": "uric_acid",
    "Cystine\nNot detected\nUric acid\nPresent": "uric_acid",
    "Not detected: cystine, struvite\nBrushite 100%": "brushite 100",
    "Brushite 100%; cystine <5% (not detected)": "brushite 100",
    "Sample shows no evidence of cystine. Brushite.": "brushite",
    "What arrived yesterday is composed of 80% COM and 20% COD as judged from its spectrum.": "com 80, cod 20",
    "70% apatite, 30% struvite, which suggests infection": "apatite 70, struvite 30",
    "History: uric acid stones\nPrevious stone: 100% uric acid\nResult: cystine": "cystine",
    "Brushite. Uric acid stones dissolve when urine turns alkaline.": "brushite",
    "100% COM. Components under 5% are not reported. CAP accredited.": "com 100",
    "100% COM. Stones may contain struvite. Cystine stones are unusual. Xanthine was excluded.": "com 100",
    "100% COM. Components tested: cystine, struvite": "com 100",
    "80 wt% COM, 20 % w/w calcium phosphate, carbonate form": "com 80, carbonate_apatite 20",
    "It has a nidus of apatite (5%) covered by whewellite (95%)": "apatite 5, com 95",
    "Stone 1: 100% COM": "com 100",
    "Cystine: -\nWhewellite: +++\nStruvite: no": "com",
    "60% COM\n40% struvite associated with infection": "com 60, struvite 40",
    "Apatite. Struvite typical of infection": "apatite, struvite",
    "70% apatite, 30% struvite typical of infection": "apatite 70, struvite 30",
    "Mainly struvite, typical of infection. Apatite present.": "struvite, apatite",
    "Whewellite majoritaire. Struvite en faveur d'une infection.": "com, struvite",
    "Whewellite. Struvite is associated with infection. Cystine stones suggest cystinuria.": "com",
    "99.8% COM, .2% protein": "com 99.8, protein 0.2",
    "See note. 100% COM": "com 100",
    "Nidus: 5% apatite. Body: 95% whewellite": "apatite 5, com 95",
    "Nidus: 100% apatite. Body: 80% COM, 20% COD": "apatite, com 80, cod 20",
    "Nidus (10%): apatite. Body (90%): 50% COM, 50% COD": "apatite 10, com 45, cod 45",
    "5% nidus: apatite; 95% body: whewellite": "apatite 5, com 95",
    "Nidus: apatite\n80% COM\n20% COD": "apatite, com 80, cod 20",
    "Nidus: Carbonate apatite Component 1: Whewellite 100%": "carbonate_apatite, com 100",
    "Nidus: not observed Whewellite 100%": "com 100",
    "No nidus. 100% COM": "com 100",
    "95% whewellite, 5% apatite (nidus)": "com 95, apatite 5",
    "Core: 100% uric acid; Shell: 100% whewellite": "uric_acid, com",
    "Noyau : carbapatite\nSurface : weddellite\nComposition globale : C1 60 %, C2 35 %, carbapatite 5 %": (
        "com 60, cod 35, carbonate_apatite 5"
    ),
    "Type Ia+IIb. Whewellite 70 %, weddellite 30 %": "com 70, cod 30",
    "Surface : IIb ; Section : Ia\nWhewellite 70 %, weddellite 30 %": "com 70, cod 30",
}

REFUSED = {
    "": "names no component",
    "blorbite": "Unknown component 'blorbite'",
    "whewellite, blorbite": "'blorbite'",
    "blorbite and whewellite": "'blorbite'",
    "whewellite\nblorbite": "'blorbite'",
    "Blorbite: 40%, whewellite: 60%": "'blorbite'",
    "whewellite 100%\nblorbite 40%": "'blorbite'",
    "whewellite 60\nblorbite 40": "'blorbite'",
    "100% whewellite. Trace blorbite.": "'blorbite'",
    "100% calcium oxalate tetrahydrate": "'tetrahydrate'",
    "lithium urate 100%": "'lithium'",
    "100% calcium phosphate dihydrate": "hydrate",
    "100% COM; blorbite": "'blorbite'",
    "60% whewellite and 40% of blorbite": "'blorbite'",
    "possibly cystine": "'possibly'",
    "cystine?": r"'\?'",
    "CO 80%, apatite 20%": "'CO' is ambiguous",
    "COM 80 CA 20": "'CA' is ambiguous",
    "30% whewellite, 20% weddellite": "total 50%",
    "COM 0.8, COD 0.2": "total 1%",
    "150% cystine": "impossible",
    "COM 80%, COD -20%": "impossible",
    "COM 50%, COM 50%": "twice",
    "Nidus: 100% apatite; Body: 80% COM, 70% COD": "of the body total 150%",
    "COM 70-80%, COD 20-30%": "range",
    "COM/COD 70/30": "not clear which",
    "whewellite 30% weddellite": "not clear which",
    "struvite and apatite 90%, COM 10%": "struvite no percentage",
    "100% cystine. No cystine detected.": "both reports and denies",
    "No cystine detected": "absent",
    "trace struvite": "Only traces",
    "Stone 1: whewellite. Stone 2: cystine": "several stones",
    "100% COM. Correction: when repeated afresh this turned out to be 100% uric acid": "total 200%",
    "Quantity not sufficient for analysis": "too little",
    "Specimen is not a stone.": "not a stone",
    "See comment": "points to a note",
    "Pending": "not back yet",
    "x" * (MAX_LENGTH + 1): "longer than",
}


@pytest.mark.parametrize("text", READ, ids=lambda text: text[:40])
def test_wordings(text):
    entries = (entry.partition(" ") for entry in READ[text].split(", "))
    assert parse_report(text).shares() == {name: float(share) if share else None for name, _, share in entries}


@pytest.mark.parametrize("text", REFUSED, ids=lambda text: text[:40])
def test_refusals_name_the_cause(text):
    with pytest.raises(Refusal, match=REFUSED[text]):
        parse_report(text)


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("mainly COM with some COD and traces of apatite", "major whewellite, minor weddellite, trace apatite"),
        ("COM (major) COD (minor)", "major whewellite, minor weddellite"),
        ("Major:\nCOM\nMinor:\nCOD, apatite", "major whewellite, minor apatite, minor weddellite"),
        ("whewellite, struvite (trace)", "whewellite present, trace struvite"),
        ("whewellite with an apatite nidus", "Whole: whewellite; Nidus: apatite"),
        ("100% whewellite around a nidus of apatite", "Whole: 100% whewellite; Nidus: apatite"),
        ("The nidus is composed of apatite. The shell consists of COD.", "Nidus: apatite; Shell: weddellite"),
        ("Nidus\n60% UA\n40% COM\nShell\n100% COD", "Nidus: 60% uric acid, 40% whewellite; Shell: 100% weddellite"),
    ],
)
def test_layers_and_qualifiers(text, meaning):
    assert parse_report(text).text() == meaning


def test_daudon_types_keep_their_place():
    found = parse_report("Sample ID: 7 via courier\nType IVa1 + Id. Surface: IIb/ia; section type Va. Cystine 100%")
    assert [found.codes(place) for place in ("whole", "surface", "section")] == ["IVa1+Id", "IIb+Ia", "Va"]


def test_every_synonym_names_its_own_component():
    for component, names in NAMES.items():
        assert {component_named(spelling) for name in names for spelling in (name, name.upper())} == {component}


def test_shared_samples(shared):
    for sample in map(json.loads, (shared / "labs" / "reports.jsonl").read_text().splitlines()):
        if sample["components"] is None:
            with pytest.raises(Refusal):
                parse_report(sample["text"])
        else:
            assert parse_report(sample["text"]).shares() == sample["components"]


@st.composite
def shares(draw):
    names = draw(st.lists(st.sampled_from(list(NAMES)[:24]), min_size=1, max_size=4, unique=True))
    cuts = sorted(draw(st.sets(st.integers(1, 199), min_size=len(names) - 1, max_size=len(names) - 1)))
    return {name: (end - start) / 2 for name, start, end in zip(names, [0, *cuts], [*cuts, 200], strict=True)}


@seeded
@given(shares(), st.data())
def test_any_spelling_of_a_composition_reads_the_same(truth, data):
    style = data.draw(st.sampled_from(["{1}% {0}", "{0} {1} %", "{0}: {1}%", "{0} ({1}%)", "{0}\t{1}"]))
    separator = data.draw(st.sampled_from([", ", "; ", "\r\n", " / ", " and ", ". ", " "]))
    point, case = data.draw(st.sampled_from(".,")), data.draw(st.sampled_from([str, str.upper, str.title]))
    entries = [
        style.format(data.draw(st.sampled_from(NAMES[name])), f"{share:g}".replace(".", point))
        for name, share in truth.items()
    ]
    assert parse_report(case(separator.join(entries))).shares() == truth


@seeded
@given(st.dictionaries(st.sampled_from(LAYERS), shares(), min_size=1), st.sampled_from(["trace", "minor", "present"]))
def test_our_own_wording_reads_back(layers, qualifier):
    parts = [Part(name, share, "exact", layer) for layer in layers for name, share in layers[layer].items()]
    composition = compose([*parts, Part("xanthine", None, qualifier, parts[0].layer)])
    assert parse_report(composition.text()) == composition


PIECES = [phrases.split(", ")[0] for phrases in WORDS.values()] + ["COM", "apatite", "dihydrate", "50%", "100", "zzz"]


@settings(seeded, max_examples=400)
@given(st.lists(st.sampled_from([*PIECES, *"\n.,:()<-%/"]), max_size=10).map(" ".join) | st.text(max_size=20))
def test_any_text_is_read_or_refused(text):
    with contextlib.suppress(Refusal):
        assert sum(filter(None, parse_report(text).shares().values())) <= 102
