"""Cuts a report into components, amounts and the words between them, in one pass."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from mlcore.labs import components
from mlcore.labs.vocabulary import WORDS
from mlcore.tables import plain

_NUMBER = r"\d{1,9}(?:[.,]\d{1,9})?"
# Numbers and addresses that are no part of a composition.
_NOISE = re.compile(
    rf"""(?<![\w.])(?:
      2[,. ][ ]?8[ -]{{0,3}}(?=dih|dha)
    | {_NUMBER}(?:[ ]?(?:mm|cm)?[ ]?[x\u00d7*][ ]?{_NUMBER}){{0,2}}[ ]?
      (?:mg(?![ ]?(?:nh|amm|hpo))|g|grams?|mm|cm|hu|fragments?|pieces?|stones?|calculi|calculs?)\b
    | \d{{1,4}}[./-]\d{{1,2}}[./-]\d{{2,4}}\b(?![ ]?%) | \d{{1,2}}:\d\d\b(?![ ]?%) | \d{{4,6}}-\d\b
    | (?:total|summe)[ :=]{{1,3}}100[ ]?%? (?=[.;)]|[ ]?$)
    | (?:ca|env|approx)\.(?=[ ]?\d) | (?:no|nr)[.:]{{1,2}}[ ]?\d{{1,12}}\b(?![ ]?%|[.,]\d)
    | (?:wt|gew)[ .-]{{0,2}}(?=%) | w/w\b
    | (?:https?://|www\.)\S{{1,200}} | [\w-]{{1,60}}@\S{{1,100}} | [a-z]{{4,40}}\.com\b(?![ ]?\d)
    ) | (?:^[ ]?\d\.(?=[ ])|(?:^|(?<=[ ]))\(?\d\)(?=[ ]?[a-z\d]))""",
    re.VERBOSE | re.MULTILINE,
)
_ORDINAL = re.compile(
    r"\b(?:(?:component|constituent|composant|komponente)[ #]{1,2}([1-9])\b(?![ ]?%|[.,]\d)"
    r"|([1-9])(?:st|nd|rd|th) (?:component|constituent)\b)"
)
_NUMBERED = re.compile(r"\b(stone|specimen|calculus|calcul|stein|sample|result) ?#?\d(?= ?[:(])")
_DASH_FOR_ABSENT = re.compile(r"(?<=[a-z:]) [-\u2013](?= ?(?:[,;]|$))", re.MULTILINE)
_BARE_POINT = re.compile(r"(?<![^\s(<>])(?=\.\d)")
_WRAPPED = re.compile(r"(?<=[^\n]{60}[a-z,])\n(?=[a-z])")
_ATOM = re.compile(
    rf"(?P<other>other ?\((?P<free>[^()\n]{{1,60}})\))|(?P<word>[^\W\d_]+)|(?P<number>{_NUMBER})|(?P<mark>[^ ])"
)
_MARKS = {
    **dict.fromkeys("\n.;!", ("stop", "")),
    **dict.fromkeys(",|", ("comma", "")),
    **dict.fromkeys("+/&", ("and", "")),
    **dict.fromkeys(":=", ("colon", "")),
    **dict.fromkeys("([", ("open", "")),
    **dict.fromkeys(")]", ("close", "")),
    **dict.fromkeys("<≤", ("bound", "less_than")),
    **dict.fromkeys(">≥", ("bound", "more_than")),
    "%": ("percent", ""),
    "?": ("unknown", "?"),
}
_INSIDE_NAMES = set("\n-\u2010\u2013.·•*'\u2019()_")
_ABBREVIATED = ("hydr", "hyd", "phos", "oxal", "mono")


@dataclass(slots=True, eq=False)
class Token:
    kind: str
    value: str = ""
    percent: float = 0  # of an amount, whose value is its qualifier
    signed: bool = False  # the amount has a per cent sign


def _key(phrase: str) -> str:
    return re.sub(r"[\W_]", "", plain(phrase))


@cache
def _phrases() -> tuple[dict[str, tuple[str, str]], set[str]]:
    """What each phrase means, and every beginning of one."""
    meanings = {_key(phrase): meaning for meaning, phrases in WORDS.items() for phrase in phrases.split(", ")}
    waters = {water: [_key(name) for name in names.split(", ")] for water, names in components.HYDRATE_NAMES.items()}
    meanings |= {name: ("hydrate", water) for water, names in waters.items() for name in names}
    for component, names in components.NAMES.items():
        for name in map(_key, names):
            meanings[name] = meanings[name + "stein"] = ("name", component)
            for water, hydrate in components.HYDRATES.get(component, {}).items():
                # Alone, "di" is an Italian "of".
                for suffix in waters[water] + ["di"] * (water == "two"):
                    meanings[name + suffix] = ("name", hydrate)
                for prefix in waters[water] if water == "none" else waters[water][: water in ("one", "two")]:
                    meanings[prefix + name] = ("name", hydrate)
    return meanings, {phrase[:end] for phrase in meanings for end in range(1, len(phrase) + 1)}


def unwrapped(text: str) -> str:
    """Rejoin sentences that a printer broke at the margin."""
    return _WRAPPED.sub(" ", "\n".join(line.strip() for line in text.splitlines()))


def tokenise(text: str) -> list[Token]:
    """`text` is `plain`, with single spaces."""
    text = _ORDINAL.sub(lambda found: "first component " if "1" in found.groups() else "component ", text)
    text = _DASH_FOR_ABSENT.sub(" absent", _NUMBERED.sub(r"\1", _BARE_POINT.sub("0", text)))
    return _with_names_joined(_with_amounts(_words(_NOISE.sub(" ", text))))


def component_named(text: str) -> str | None:
    """The component that a column's heading or a cell names, if it names one and says nothing else."""
    idle = ("filler", "percent", "open", "close", "colon", "comma", "stop", "intro", "dash")
    found = [token for token in tokenise(" ".join(plain(text).split())) if token.kind not in idle]
    return found[0].value if [token.kind for token in found] == ["name"] else None


def _words(text: str) -> Iterator[Token]:
    atoms = list(_ATOM.finditer(text))
    index = 0
    while index < len(atoms):
        atom, end = atoms[index], index + 1
        if atom["other"]:
            yield Token("name", component_named(atom["free"]) or components.OTHER + atom["free"].strip())
        elif atom["word"]:
            meaning, end = _longest_phrase(atoms, index)
            yield Token(*meaning)
            if end < len(atoms) and atoms[end][0] == "." and atoms[end - 1][0].endswith(_ABBREVIATED):
                end += 1
        elif atom["number"]:
            start = atom.start()
            # After a name and a space, a hyphen that touches the number is a minus, not a bullet or a dash.
            minus = text[max(start - 2, 0) : start] in (" -", " \u2212") and text[start - 3 : start - 2].isalpha()
            yield Token("amount", "exact", float(atom[0].replace(",", ".")) * (-1 if minus else 1))
        elif atom[0] in _MARKS:
            yield Token(*_MARKS[atom[0]])
        elif atom[0] in "-\u2013":
            yield Token("dash")
        index = end


def _longest_phrase(atoms: list[re.Match[str]], start: int) -> tuple[tuple[str, str], int]:
    meanings, beginnings = _phrases()
    best, key = (("unknown", atoms[start][0]), start + 1), ""
    for index in range(start, min(start + 24, len(atoms))):
        atom = atoms[index]
        if atom[0] in _INSIDE_NAMES:
            continue
        key += atom[0].replace(".", "")
        if key not in beginnings:
            break
        # The 2 of "AU2" is part of a name; that of "AU 2" or "AU2%" is an amount.
        amount = atom["number"] and (
            atoms[index - 1].end() < atom.start() or atom.string[atom.end() : atom.end() + 2].lstrip()[:1] == "%"
        )
        if key in meanings and not amount:
            # Only a name runs on over the end of a line or a sentence.
            if meanings[key][0] != "name" and any(part[0] in "\n." for part in atoms[start:index]):
                break
            best = meanings[key], index + 1
    return best


def _with_amounts(words: Iterator[Token]) -> list[Token]:
    """Fold signs into their numbers, and mark ranges."""
    tokens = [Token("stop"), Token("stop")]
    for token in words:
        last = tokens[-1]
        if token.kind == "percent" and last.kind == "amount":
            last.signed = True
        elif token.kind == "amount" and last.kind == "dash" and tokens[-2].kind == "amount" and not tokens[-2].signed:
            tokens.pop()
            tokens[-1].value = "range"
        elif token.kind == "amount" and last.kind == "bound":
            token.value = last.value
            tokens[-1] = token
        elif not (token.kind == "colon" and last.kind == "bound"):
            tokens.append(token)
    for token in tokens:
        if token.kind == "bound":  # "under" or "over" before something that is no number
            token.kind = "with"
    return [token for token in tokens if token.kind not in ("dash", "percent")]


def _with_names_joined(words: list[Token]) -> list[Token]:
    """Make one name of 'calcium phosphate (apatite)' or 'calcium oxalate, monohydrate'."""
    tokens: list[Token] = []
    last, between = Token("name"), list[Token]()
    for position, token in enumerate(words):
        if token.kind not in ("name", "hydrate"):
            between.append(token)
            tokens.append(token)
            continue
        gap = [other.kind for other in between if other.kind not in ("filler", "close")]
        joins = [[], ["open"], ["colon"]]
        if token.kind == "hydrate":
            base = next((base for base in components.HYDRATES if components.covers(base, last.value)), "")
            hydrate = components.HYDRATES.get(base, {}).get(token.value)
            token = Token("name", hydrate) if hydrate else Token("unknown", "hydrate")
            joins.append(["comma"])
        if [other.kind for other in words[position + 1 : position + 2]] == ["close"]:
            joins.append(["amount", "open"])
        narrower = components.covers(last.value, token.value)
        if gap in joins and (narrower or components.covers(token.value, last.value)):
            last.value = token.value if narrower else last.value
        else:
            if narrower and last.value != token.value and gap in (["open", "amount"], ["colon", "amount"]):
                following = [other.kind for other in words[position + 1 : position + 3]]
                if "amount" not in following[: 1 + (following[:1] == ["colon"])]:
                    last.kind = "filler"  # a heading, as in "calcium oxalate (80% monohydrate, 20% dihydrate)"
            tokens.append(token)
            last = token if token.kind == "name" else last
        between = []
    return tokens
