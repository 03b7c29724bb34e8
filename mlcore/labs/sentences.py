"""Tells a report's results from its small print, and names the words that it cannot place."""

from collections.abc import Iterator
from itertools import groupby

from mlcore.errors import Refusal
from mlcore.labs import components
from mlcore.labs.composition import ROUNDING
from mlcore.labs.tokens import Token

Sentence = list[Token]

_CLAIMS = ("amount", "qualifier", "layer")
_FINDING = {*_CLAIMS, "name", "comma", "and", "with", "intro", "colon", "open", "close"}
_ROWS = (["unknown", "amount"], ["amount", "unknown"])


def result_sentences(tokens: list[Token]) -> list[Sentence]:
    """The sentences that state results. An unknown word is let pass only where it cannot be a component."""
    sentences = [_without_fields(sentence) for sentence in _without_small_print(_split(tokens))]
    stated = sum(token.percent for sentence in sentences if _has(sentence, "name") for token in sentence)
    complete = stated >= 100 - ROUNDING
    unsigned = stated and not any(token.signed for token in tokens)
    kept: list[Sentence] = []
    for sentence in sentences:
        unknown = _count(sentence, "unknown")
        named, signed = _has(sentence, "name"), any(token.signed for token in sentence)
        if unknown and not named and not signed:
            # A line of a word or two among the results may be one more component.
            kinds = [token.kind for token in sentence if token.kind != "colon"]
            has_room = not complete and not _has(sentence, "colon", "amount", "field", "no result")
            is_row = unsigned and kinds in _ROWS
            is_mineral = kinds == ["unknown"] and sentence[0].value.endswith(("ite", "ate", "ine"))
            is_trace = any(token.value in ("trace", "minor") for token in sentence)
            if unknown <= 2 and (is_trace or (kept and (has_room or is_row or is_mineral))):
                raise _unknown(sentence, [token.kind for token in sentence].index("unknown"))
        elif complete and not (named and signed) and unknown >= (3 if _has(sentence, *_CLAIMS) else 1):
            continue  # prose beside figures that already account for the whole stone
        elif named or signed:
            _check_unknown(sentence, complete)
            kept.append(sentence)
        elif (
            all(token.percent <= 100 for token in sentence) and _has(sentence, "amount", "layer", "qualifier", "absent")
        ) or (kept and _has(sentence, "intro")):
            kept.append(sentence)
    return kept


def _has(sentence: Sentence, *kinds: str) -> bool:
    return any(token.kind in kinds for token in sentence)


def _count(sentence: Sentence, kind: str) -> int:
    return sum(token.kind == kind for token in sentence)


def _split(tokens: list[Token]) -> Iterator[Sentence]:
    heading: Sentence = []
    for stop, group in groupby(tokens, key=lambda token: token.kind == "stop"):
        if stop:
            continue
        sentence = heading + list(group)
        # "Minor:" and "Previous stone:" belong with the line below.
        opens = sentence[-1].kind == "colon" and not heading and not _has(sentence, "name", "intro", "amount")
        heading = sentence if opens and _has(sentence, "qualifier", "aside", "absent") else []
        if not heading:
            yield sentence


def _without_small_print(sentences: Iterator[Sentence]) -> Iterator[Sentence]:
    small_print = False
    for sentence in sentences:
        small_print = small_print or _has(sentence, "small print")
        if _has(sentence, "aside", "small print"):
            sentence = _before_aside(sentence)
        states = _has(sentence, "name") and (_has(sentence, "intro") or any(token.signed for token in sentence))
        if small_print and states and not _has(sentence, "unknown"):
            small_print = False
        if not small_print and not _is_about_such_stones(sentence):
            yield sentence


def _before_aside(sentence: Sentence) -> Sentence:
    """What is left of '30% struvite, which suggests infection'."""
    aside = next(index for index, token in enumerate(sentence) if token.kind in ("aside", "small print"))
    kinds = [token.kind for token in sentence[:aside]]
    # "Struvite typical of infection" is a finding. With a verb or "stones" after the name, it is a general remark.
    explained = sentence[aside].value == "meaning" and "name" in kinds and _FINDING.issuperset(kinds)
    if explained or kinds == ["amount", "name"]:
        return sentence[:aside]
    clause = max((index for index in range(aside) if sentence[index].kind in ("comma", "open")), default=0)
    stated = any(token.signed or token.kind == "layer" for token in sentence[:clause]) or clause == 1
    return sentence[:clause] if stated and not _has(sentence[clause:aside], "name", "amount") else []


def _is_about_such_stones(sentence: Sentence) -> bool:
    """As in 'Uric acid stones form in acid urine'."""
    opening = [(token.kind, token.value == "stone") for token in sentence[:2]]
    general = opening == [("name", False), ("filler", True)] and _count(sentence, "unknown") >= 2
    return general and not _has(sentence, "intro", "colon", "amount")


def _without_fields(sentence: Sentence) -> Sentence:
    """Empty such fields as 'Weight: 45' and 'Description: two crumbs with dried blood'."""
    if not _has(sentence, "field"):
        return sentence
    kept, inside, results, named = [], False, False, _has(sentence, "name")
    for token, after in zip(sentence, [*sentence[1:], Token("stop")], strict=True):
        mineral = token.kind == "name" and token.value not in components.ORGANIC
        if token.kind == "field":
            inside = after.kind in ("colon", "amount") or not results
        elif token.signed or mineral or token.kind == "intro" or (token.kind == "layer" and after.kind == "colon"):
            inside, results = False, True
        # The words before a mineral may be part of its name, or deny it.
        leads = after.signed or (after.kind == "name" and after.value not in components.ORGANIC)
        leads = leads or (named and token.kind in ("no", "qualifier"))
        if not inside or token.kind in ("field", "colon", "no result") or leads:
            kept.append(token)
    return kept


def _check_unknown(sentence: Sentence, complete: bool) -> None:
    first = next(index for index, token in enumerate(sentence) if token.kind == "name" or token.signed)
    lead_in = max((index for index in range(first) if sentence[index].kind in ("intro", "colon")), default=0)
    if not _has(sentence, "name"):  # "Blorbite: 40%"
        lead_in, complete = 0, False
    for index in range(lead_in, len(sentence)):
        if sentence[index].kind == "unknown":
            beside = [*sentence[max(index - 1, 0) : index], *sentence[index + 1 : index + 2]]
            labels = [token.kind for token in sentence[index + 1 : index + 3]] in (
                ["colon", "amount"],
                ["open", "amount"],
            )
            if not complete or labels or _has(beside, "name", "amount", "qualifier"):
                raise _unknown(sentence, index)
    if lead_in and sentence[lead_in - 1].kind == "unknown" and sentence[first].kind == "amount":
        following = [token.kind for token in sentence[first + 1 : first + 3]]
        if "name" not in following or following[0] in ("comma", "and"):  # "Blorbite: 40%, whewellite: 60%"
            raise _unknown(sentence, lead_in - 1)


def _unknown(sentence: Sentence, index: int) -> Refusal:
    while index and sentence[index - 1].kind == "unknown":
        index -= 1
    _, run = next(groupby(sentence[index:], key=lambda token: token.kind))
    return unknown_component(" ".join(token.value for token in run))


def unknown_component(words: str) -> Refusal:
    words = words[:60]
    if words in components.AMBIGUOUS:
        return Refusal(f"'{words.upper()}' is ambiguous: it may mean {components.AMBIGUOUS[words]}. Write it out.")
    return Refusal(f"Unknown component '{words}'. Correct it, remove it, or write it as 'other ({words})'.")
