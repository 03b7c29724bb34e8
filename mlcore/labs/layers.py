"""Finds the layer of the stone that each component of a report is said to be in."""

from mlcore.labs.sentences import Sentence
from mlcore.labs.tokens import Token

_END = Token("stop")


def place_in_layers(sentences: list[Sentence]) -> tuple[dict[Token, str], dict[str, float]]:
    """Each name's layer, and the share of the stone that a layer is said to be.

    Denials and amounts that are about a layer are turned into fillers, so that no component takes them.
    """
    layers: dict[Token, str] = {}
    weights: dict[str, float] = {}
    heading, used = "whole", False
    for sentence in sentences:
        words = [
            token
            for token, after in zip(sentence, [*sentence[1:], _END], strict=False)
            if token.kind not in ("filler", "field") or (token.value == "stone" and after.kind == "colon")
        ]
        current, opened = heading, False
        last: Token | None = None  # the name that a layer written after it would claim
        for index, token in enumerate(words):
            before, after = words[index - 1] if index else _END, [*words[index + 1 : index + 5], *[_END] * 4]
            if token.kind == "name":
                layers[token], used, opened = current, True, True
                last = token
            elif token.kind in ("comma", "with"):
                last = None
                if token.value == "outside":  # "a nidus of apatite covered by whewellite"
                    heading = current = "whole"
            elif (used and _returns_to_whole(before, token)) or (token.kind == "layer" and _take_remark(before, after)):
                heading = current = "whole"
            elif token.kind == "layer" and last and not _heads(after):
                # "80% whewellite and 20% apatite (nidus)"
                layers[last] = token.value
                last = None
            elif token.kind == "layer":
                if weight := _weight(before, after, bool(last)):
                    weights[token.value], weight.kind = weight.percent, "filler"
                current, used, last = token.value, False, None
                if not opened or after[0].kind == "colon":
                    heading = current
    if set(layers.values()) == {"nidus"}:
        # Nothing ended the nidus's heading, so it held for its own line only.
        named = [[token for token in sentence if token.kind == "name"] for sentence in sentences]
        layers |= {name: "whole" for names in list(filter(None, named))[1:] for name in names}
    return layers, weights


def _returns_to_whole(before: Token, token: Token) -> bool:
    """As 'Composition' and 'Stone:' do, and 'Shell composition' does not."""
    return (token.kind, token.value) in (("intro", "heading"), ("filler", "stone")) and before.kind != "layer"


def _take_remark(before: Token, after: list[Token]) -> bool:
    """Whether a layer is only remarked on, as in 'No nidus', 'Nidus: not observed' and 'Nidus present'."""
    remark, following = after[1:3] if after[0].kind == "colon" else after[:2]
    if before.kind == "no":
        before.kind = "filler"
    elif remark.kind == "absent" or (following is _END and (remark.kind == "no" or remark.value == "present")):
        remark.kind = "filler"
    else:
        return False
    return True


def _heads(after: list[Token]) -> bool:
    return after[0].kind in ("colon", "intro", "name", "amount", "qualifier") or _is_bracketed(after)


def _is_bracketed(after: list[Token]) -> bool:
    return [token.kind for token in after[:3]] == ["open", "amount", "close"]


def _weight(before: Token, after: list[Token], follows_name: bool) -> Token | None:
    if _is_bracketed(after):
        return after[1]
    if after[0].signed and after[1].kind == "colon":
        return after[0]
    return before if before.signed and not follows_name else None
