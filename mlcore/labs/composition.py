"""A stone's make-up as a lab states it: components by layer, each with a percentage or a qualifier."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from mlcore.errors import Refusal
from mlcore.labs import components
from mlcore.labs.daudon import PLACES, DaudonType

LAYERS = ("whole", "nidus", "body", "shell")
_SIGNS = {"exact": "", "less_than": "<", "more_than": ">"}  # the qualifiers that come with a percentage
QUALIFIERS = (*_SIGNS, "major", "minor", "trace", "present")
ROUNDING = 2  # points by which a total may miss 100
_MOST = {"trace": 5, "minor": 49.9}  # infrared detects about 5%


class Part(NamedTuple):
    component: str
    percent: float | None = None
    qualifier: str = "present"
    layer: str = "whole"

    @property
    def least(self) -> float:
        return 0 if self.qualifier == "less_than" else self.percent or 0

    @property
    def most(self) -> float:
        return (self.percent or 0) if self.qualifier in ("exact", "less_than") else _MOST.get(self.qualifier, 100)

    @property
    def name(self) -> str:
        return components.label(self.component)

    def amount(self) -> str:
        return f"{_SIGNS[self.qualifier]}{self.percent:g}%" if self.qualifier in _SIGNS else self.qualifier

    def text(self) -> str:
        return f"{self.name} present" if self.qualifier == "present" else f"{self.amount()} {self.name}"


@dataclass(frozen=True)
class Composition:
    """Make one with `compose`, which checks it."""

    parts: tuple[Part, ...]
    types: tuple[DaudonType, ...] = ()

    def layers(self) -> dict[str, list[Part]]:
        found = {layer: [part for part in self.parts if part.layer == layer] for layer in LAYERS}
        return {layer: parts for layer, parts in found.items() if parts}

    def accounts(self) -> list[list[Part]]:
        """The lists of parts that speak for the whole stone.

        There are several where layers of unknown size each total 100%, and none where only the nidus is described.
        """
        layers = self.layers()
        if set(layers) == {"nidus"}:
            return []
        if _layers_share_one_total(layers):
            return [list(self.parts)]
        if "whole" in layers:
            return [layers["whole"]]
        # A nidus is a speck beside a body. Beside a shell alone, it may be most of the stone.
        return [parts for layer, parts in layers.items() if layer != "nidus" or "body" not in layers]

    def shares(self) -> dict[str, float | None]:
        """Each component's percentage of the whole stone, or None where the lab gave none."""
        shares: dict[str, float | None] = dict.fromkeys(part.component for part in self.parts)
        if len(accounts := self.accounts()) == 1:
            for part in accounts[0]:
                if part.qualifier == "exact":
                    shares[part.component] = round((shares[part.component] or 0) + part.least, 4)
        return shares

    def text(self) -> str:
        """Wording that parses back to the same parts."""
        layers = self.layers()
        return "; ".join(
            (f"{layer.title()}: " if set(layers) != {"whole"} else "")
            + (
                parts[0].name
                if [part.qualifier for part in parts] == ["present"]
                else ", ".join(part.text() for part in parts)
            )
            for layer, parts in layers.items()
        )

    def as_data(self) -> dict[str, object]:
        return {
            "components": self.shares(),
            "parts": [part._asdict() for part in self.parts],
            "daudon": {place: self.codes(place) for place in PLACES},
        }

    def codes(self, place: str) -> str:
        return "+".join(found.code for found in self.types if found.place == place)


def compose(parts: Iterable[Part], types: Iterable[DaudonType] = ()) -> Composition:
    """Check parts and put them in one order, so that equal results compare equal. A part at 0% is absent."""
    given = list(parts)
    for part in given:
        _check_part(part)
    kept = sorted(
        (part for part in given if part.percent != 0),
        key=lambda part: (LAYERS.index(part.layer), -part.least, -part.most, part.component),
    )
    if not kept:
        raise Refusal("No component is given.")
    composition = Composition(tuple(kept), tuple(sorted(set(types))))
    layers = composition.layers()
    shared = _layers_share_one_total(layers)
    for layer, members in layers.items():
        where = "" if layer == "whole" else f" of the {layer}"
        if not shared and not _adds_up(members) and not (layer == "nidus" and _is_speck(members, layers)):
            raise Refusal(_total_fault(members, where))
        seen = set()
        for part in members:
            if part.component in seen:
                raise Refusal(f"The components{where} name {part.name} twice.")
            seen.add(part.component)
    return composition


def _check_part(part: Part) -> None:
    if not components.is_component(part.component) or part.layer not in LAYERS or part.qualifier not in QUALIFIERS:
        raise Refusal(f"Unknown component, layer or qualifier: {part.component}, {part.layer}, {part.qualifier}.")
    if (part.percent is None) == (part.qualifier in _SIGNS):
        raise Refusal(f"Give {part.name} either a percentage or a word such as 'trace'.")
    if part.percent is not None and not 0 <= part.percent <= 100:
        raise Refusal(f"{part.percent:g}% of {part.name} is impossible: a percentage lies between 0 and 100.")


def _adds_up(parts: list[Part]) -> bool:
    return sum(part.least for part in parts) <= 100 + ROUNDING and sum(part.most for part in parts) >= 100 - ROUNDING


def _is_speck(nidus: list[Part], layers: dict[str, list[Part]]) -> bool:
    """A nidus may be stated as its share of a stone whose total already counts it."""
    return len(layers) > 1 and sum(part.least for part in nidus) <= 10


def _layers_share_one_total(layers: dict[str, list[Part]]) -> bool:
    """As in '5% nidus, 95% body', rather than each layer totalling 100% by itself."""
    stated = [parts for parts in layers.values() if any(part.percent for part in parts)]
    return _adds_up([part for parts in layers.values() for part in parts]) and not all(map(_adds_up, stated))


def _total_fault(parts: list[Part], where: str) -> str:
    total = sum(part.least for part in parts)
    if not total:
        return f"Only traces or minor components{where} are given. Add the main component."
    remedy = " If the rest is not known, give it as 'other'." if total < 100 else ""
    return f"The percentages{where} total {total:g}%, not 100%.{remedy}"
