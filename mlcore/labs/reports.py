"""Reads the composition in the text of a stone analysis. What it cannot read for certain, it refuses by name."""

import re
from collections import defaultdict

from mlcore.errors import Refusal
from mlcore.labs.amounts import Mention, with_amounts
from mlcore.labs.components import FORMS, covers, label
from mlcore.labs.composition import ROUNDING, Composition, Part, compose
from mlcore.labs.daudon import take_types
from mlcore.labs.layers import place_in_layers
from mlcore.labs.sentences import result_sentences, unknown_component
from mlcore.labs.tokens import Token, tokenise, unwrapped

MAX_LENGTH = 20_000

_STONE_HEADING = re.compile(r"\b(?:stone|specimen|calculus|calcul|stein|sample) ?#?([1-9a-d]) ?[:(]")


def parse_report(text: str) -> Composition:
    if len(text) > MAX_LENGTH:
        raise Refusal(f"The report is longer than {MAX_LENGTH:,} characters. Paste only the part about the stone.")
    types, rest = take_types(unwrapped(text))
    if len(set(_STONE_HEADING.findall(rest))) > 1:
        raise Refusal("The text describes several stones. Enter each as a specimen of its own.")
    tokens = tokenise(rest)
    sentences = result_sentences(tokens)
    layers, weights = place_in_layers(sentences)
    by_layer = defaultdict(list)
    for mention in with_amounts(sentences):
        by_layer[layers[mention.name]].append(mention)
    parts = [part for layer, mentions in by_layer.items() for part in _parts(layer, mentions)]
    if not any(part.percent != 0 for part in parts):
        raise _nothing_found(tokens)
    return compose(_weighted(parts, weights), types)


def _parts(layer: str, mentions: list[Mention]) -> list[Part]:
    mentions = _without_subtotals(mentions)
    stated = sum(mention.percent or 0 for mention in mentions if mention.qualifier == "exact")
    rests = [mention for mention in mentions if mention.qualifier == "rest"]
    for mention in rests:
        known = len(rests) == 1 and 0 < stated < 100
        mention.qualifier, mention.percent = ("exact", round(100 - stated, 4)) if known else ("present", None)
    numbered = {mention.component for mention in mentions if mention.percent}
    covered = numbered | {broad for broad, forms in FORMS.items() if forms & numbered}
    with_figures = {mention.sentence for mention in mentions if mention.percent is not None}
    denied = {mention.component for mention in mentions if mention.qualifier == "absent"}
    parts: list[Part] = []
    for mention in mentions:
        if mention.qualifier == "absent":
            continue
        if mention.percent is None and mention.qualifier in ("", "present", "major"):
            # A summary such as "calcium oxalate stone" beside the figures adds nothing.
            if mention.component in covered:
                continue
            if not mention.qualifier and mention.in_table and stated >= 100 - ROUNDING:
                continue  # a blank row of a form that lists every component
        if not mention.qualifier and mention.sentence in with_figures:
            raise Refusal(f"The text gives {label(mention.component)} no percentage of its own. Add one, or 'trace'.")
        if mention.component in denied and mention.percent != 0:
            raise Refusal(f"The text both reports and denies {label(mention.component)}.")
        parts.append(Part(mention.component, mention.percent, mention.qualifier or "present", layer))
    # A report may say the same twice, but two equal halves are more likely a slip for two components.
    return parts if stated <= 100 + ROUNDING and numbered else list(dict.fromkeys(parts))


def _without_subtotals(mentions: list[Mention]) -> list[Mention]:
    """Drop the 90% of '90% calcium oxalate (70% monohydrate, 20% dihydrate), 10% apatite'."""
    totals: dict[str, float] = defaultdict(float)
    for mention in mentions:
        totals[mention.component] += mention.percent or 0
    if sum(totals.values()) <= 100 + ROUNDING:
        return mentions
    subtotals = {
        broad
        for broad in ("calcium_oxalate", "calcium_phosphate", "apatite")
        if totals.get(broad) == sum(share for form, share in totals.items() if form != broad and covers(broad, form))
    }
    return [mention for mention in mentions if mention.component not in subtotals]


def _weighted(parts: list[Part], weights: dict[str, float]) -> list[Part]:
    """Turn 'Nidus (5%): apatite. Body (95%): ...' into shares of the whole stone."""
    weighted = []
    for layer in dict.fromkeys(part.layer for part in parts):
        members = [part for part in parts if part.layer == layer]
        if layer in weights and [part.qualifier for part in members] == ["present"]:
            members = [members[0]._replace(percent=weights[layer], qualifier="exact")]
        elif layer in weights and sum(part.least for part in members) >= 100 - ROUNDING:
            members = [
                part._replace(percent=round(part.percent * weights[layer] / 100, 4)) if part.percent else part
                for part in members
            ]
        weighted += members
    return weighted


def _nothing_found(tokens: list[Token]) -> Refusal:
    for token in tokens:
        if token.kind == "no result":
            return Refusal(f"There is no composition. {token.value}.")
    if any(token.kind == "name" for token in tokens):
        return Refusal("There is no composition: the components that the text names are absent or only discussed.")
    unknown = [token.value for token in tokens if token.kind == "unknown"]
    if 0 < len(unknown) <= 3:
        return unknown_component(" ".join(unknown))
    return Refusal("There is no composition: the text names no component.")
