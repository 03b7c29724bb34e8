"""Gives each component of a report the percentage, qualifier or denial that is written beside it."""

from dataclasses import dataclass
from itertools import pairwise

from mlcore.errors import Refusal
from mlcore.labs.components import label
from mlcore.labs.sentences import Sentence, unknown_component
from mlcore.labs.tokens import Token

# How strongly a token parts its neighbours. The closest are paired first.
_CLAUSE, _SENTENCE, _NEVER = 1, 2, 3
_GAPS = {"comma": _CLAUSE, "and": _CLAUSE, "with": _NEVER, "unknown": _NEVER}
_WORDS = ("qualifier", "no", "absent", "rest")


@dataclass(slots=True)
class Mention:
    name: Token
    component: str
    qualifier: str = ""  # one of a part's, "absent", "rest", or nothing
    percent: float | None = None
    in_table: bool = False  # in a report that puts its figures after the names, with no words joining it to one
    sentence: int = 0


def with_amounts(sentences: list[Sentence]) -> list[Mention]:
    mentions = {token: Mention(token, token.value) for line in sentences for token in line if token.kind == "name"}
    names_lead = _take_percentages(sentences, mentions)
    for index, sentence in enumerate(sentences):
        below = sentences[index + 1] if index + 1 < len(sentences) else []
        # A table pasted with one cell to a line.
        lone = len(below) == 1 and below[0].kind in _WORDS and sentence[-1].kind in ("name", "colon")
        _take_words(sentence + below if lone else sentence, mentions)
        _merge_hydrates(sentence, mentions)
        own = [mentions[token] for token in sentence if token in mentions]
        figures = any(mention.percent is not None for mention in own)
        joined = any(token.kind in ("comma", "and", "open") for token in sentence)
        for mention in own:
            mention.sentence, mention.in_table = index, names_lead and not (figures and joined)
    return list(mentions.values())


def _take_percentages(sentences: list[Sentence], mentions: dict[Token, Mention]) -> bool:
    """Returns whether names come before their figures."""
    items: list[tuple[Token, int]] = []  # each with the gap before it
    for sentence in sentences:
        gap = _SENTENCE
        for token in sentence:
            if token.kind in ("name", "amount"):
                items.append((token, gap))
                gap = 0
            gap = max(gap, _GAPS.get(token.kind, 0))
    blank_rows = any(first.kind == second.kind == "name" for (first, _), (second, _) in pairwise(items))
    # The last name of "whewellite 100% trace struvite" needs no number.
    qualified = {token for line in sentences if any(word.kind in _WORDS for word in line) for token in line}
    free, names_lead = {token for token, _ in items}, False
    for reach in (0, _CLAUSE, _SENTENCE):
        runs: list[list[Token]] = [[]]
        for token, gap in items:
            if token not in free or gap > reach or (runs[-1] and runs[-1][-1].kind == token.kind):
                runs.append([])
            if token in free:
                runs[-1].append(token)
        for run in (run for run in runs if len(run) > 1):
            if len(run) % 2 and run[0].kind == "name" and not blank_rows and run[-1] not in qualified:
                raise Refusal(f"It is not clear which component {run[1].percent:g}% belongs to.")
            names_lead |= run[0].kind == "name"
            for pair in zip(run[::2], run[1::2], strict=False):
                name, amount = pair if pair[0].kind == "name" else pair[::-1]
                if amount.value == "range":
                    raise Refusal(f"The percentage of {label(name.value)} is a range. Give one number.")
                mentions[name].qualifier, mentions[name].percent = amount.value, amount.percent
                free -= {name, amount}
    for sentence in sentences:
        for index, token in enumerate(sentence):
            if token.kind == "amount" and token in free:
                if unknown := [
                    word.value for word in sentence[max(index - 3, 0) : index + 4] if word.kind == "unknown"
                ]:
                    raise unknown_component(" ".join(unknown))
                raise Refusal(f"It is not clear which component {token.percent:g}{'%' * token.signed} belongs to.")
    return names_lead


def _take_words(sentence: Sentence, mentions: dict[Token, Mention]) -> None:
    words = [token for token in sentence if token.kind in (*_WORDS, *_GAPS, "name", "colon")]
    colons = {first for first, second in pairwise(words) if second.kind == "colon"}
    words = [token for token in words if token.kind != "colon"]

    def is_open(index: int) -> bool:
        return 0 <= index < len(words) and words[index] in mentions and not mentions[words[index]].qualifier

    def is_listed(index: int) -> bool:
        return 0 <= index < len(words) and words[index].kind in ("comma", "and")

    unplaced = False
    placed: list[tuple[int, int, str]] = []
    for index, word in enumerate(words):
        if word.kind not in _WORDS:
            continue
        meaning = "absent" if word.kind in ("no", "absent") else word.value or "rest"
        steps = (1,) if word.kind == "no" or word in colons else (-1, 1)
        if word.kind != "absent" and is_open(index + 1) and not _is_followed_by_word(words, index + 1):
            steps = (1,)
        step = next((step for step in (*steps, -1) if is_open(index + step)), 0)
        if step:
            mentions[words[index + step]].qualifier = meaning
            placed.append((index + step, step, meaning))
        elif meaning == "absent":
            unplaced = True
            for neighbour in words[max(index - 1, 0) : index + 2]:
                if neighbour in mentions and mentions[neighbour].qualifier == "less_than":
                    mentions[neighbour].qualifier, mentions[neighbour].percent = "absent", None
                elif neighbour in mentions and mentions[neighbour].percent:
                    raise Refusal(f"The text both reports and denies {label(neighbour.value)}.")
    # One word can stand for a list: "traces of struvite and apatite", "cystine and xanthine not detected".
    for index, step, meaning in placed:
        if step == 1 or meaning == "absent":
            commas = words[index - step] in colons or (meaning == "absent" and step == 1)
            while is_listed(index + step) and (commas or words[index + step].kind == "and"):
                commas = commas or step == -1
                index += step * (3 if is_listed(index + 2 * step) else 2)
                if not is_open(index):
                    break
                mentions[words[index]].qualifier = meaning
    for index, word in enumerate(words):
        if is_open(index) and unplaced:
            raise Refusal(f"It is not clear whether the text denies {label(word.value)}.")
        if is_open(index) and index and words[index - 1].kind == "with":
            mentions[word].qualifier = "present"


def _is_followed_by_word(words: list[Token], index: int) -> bool:
    return index + 1 < len(words) and words[index + 1].kind in ("qualifier", "absent")


def _merge_hydrates(sentence: Sentence, mentions: dict[Token, Mention]) -> None:
    """'90% calcium oxalate monohydrate and dihydrate' does not say how much there is of each."""
    words = [token for token in sentence if token.kind in ("name", *_GAPS)]
    for first, link, second in zip(words, words[1:], words[2:], strict=False):
        if link.kind == "and" and first in mentions and second in mentions:
            bare, numbered = sorted((mentions[first], mentions[second]), key=lambda mention: mention.qualifier)
            if {first.value, second.value} == {"com", "cod"} and (bare.qualifier, numbered.qualifier) == ("", "exact"):
                numbered.component = "calcium_oxalate"
                del mentions[bare.name]
