"""The rule by which a study turns a composition into a class."""

from dataclasses import dataclass
from typing import NamedTuple

from mlcore.labs import components
from mlcore.labs.components import APATITES, FORMS
from mlcore.labs.composition import Composition, Part

_URIC_ACID = {"uric_acid", *FORMS["uric_acid"]}
_PHOSPHATES = {"calcium_phosphate", *FORMS["calcium_phosphate"]}
_SIX = {"whewellite": {"com"}, "weddellite": {"cod"}, "uric acid": _URIC_ACID} | {
    name: {name} for name in ("struvite", "brushite", "cystine")
}
# Names that leave the mineral open.
_UNSTATED = {
    "calcium_oxalate": "The lab did not state the hydrate of the calcium oxalate",
    "calcium_phosphate": "The lab did not state the form of the calcium phosphate",
}
_NO_MINERAL = {*_UNSTATED, *components.ORGANIC, *components.FOREIGN, "other", "drug"}
_EVERY = {components.label(key): {key} for key in components.NAMES if key not in _NO_MINERAL | _URIC_ACID | APATITES}


class Grouping(NamedTuple):
    title: str
    classes: dict[str, set[str]]  # name: components


GROUPINGS = {
    "minerals": Grouping("Every mineral", _SIX | {"apatite": APATITES} | _EVERY),
    "six_minerals": Grouping("Six minerals: whewellite, weddellite, uric acid, struvite, brushite, cystine", _SIX),
    "com_cod_cap_ua": Grouping(
        "COM, COD, CaP and UA", {"COM": {"com"}, "COD": {"cod"}, "CaP": _PHOSPHATES, "UA": _URIC_ACID}
    ),
    "caox_cap_ua": Grouping(
        "CaOx (COM and COD merged), CaP and UA",
        {"CaOx": {"calcium_oxalate", *FORMS["calcium_oxalate"]}, "CaP": _PHOSPHATES, "UA": _URIC_ACID},
    ),
}
# What is outside a grouping still competes for the majority, under the name of its mineral.
_GROUP_OF = {
    key: {
        component: name
        for name, members in [*GROUPINGS["minerals"].classes.items(), *grouping.classes.items()]
        for component in members
    }
    for key, grouping in GROUPINGS.items()
}


class Verdict(NamedTuple):
    name: str | None
    reason: str = ""  # why there is no class

    def as_data(self) -> dict[str, str | None]:
        return {"class": self.name, "no_class_because": self.reason}


@dataclass(frozen=True)
class ClassRule:
    """A stone's class is its largest group of components, provided that it reaches the threshold, if there is one."""

    grouping: str = "minerals"
    threshold: int | None = None

    def classify(self, composition: Composition) -> Verdict:
        verdicts = {self._verdict(parts) for parts in composition.accounts()}
        if not verdicts:
            return Verdict(None, "Only the nidus is described")
        return verdicts.pop() if len(verdicts) == 1 else Verdict(None, "The layers differ, and their sizes are unknown")

    def _group(self, component: str) -> str:
        return _GROUP_OF[self.grouping].get(component) or components.label(component)

    def _verdict(self, parts: list[Part]) -> Verdict:
        groups = {self._group(part.component): part.component for part in parts}
        bounds = {group: self._bounds(group, parts) for group in groups}
        leader = self._named_leader(parts) or max(bounds, key=lambda group: bounds[group])
        least, most = bounds.pop(leader)
        rivals = [] if self._named_leader(parts) else [group for group in bounds if bounds[group][1] >= least]
        classes = GROUPINGS[self.grouping].classes
        if self.threshold and all(high < self.threshold for _, high in [(least, most), *bounds.values()]):
            return Verdict(None, f"Mixed: nothing reaches {self.threshold}%")
        for group in [leader, *rivals]:
            if group not in classes and groups[group] in _UNSTATED:
                return Verdict(None, _UNSTATED[groups[group]])
        if rivals and all(bounds[rival] == (least, least) for rival in rivals) and least == most:
            return Verdict(None, f"A tie between {leader} and {' and '.join(rivals)}")
        if rivals or least < (self.threshold or 0):
            return Verdict(None, "The report does not give the percentages that would decide")
        return Verdict(leader) if leader in classes else Verdict(None, f"Mostly {leader}, which is not a class")

    def _bounds(self, group: str, parts: list[Part]) -> tuple[float, float]:
        """The least and the most of the stone that the group can be, given what the lab left open."""
        inside = [part for part in parts if self._group(part.component) == group]
        outside = [part for part in parts if self._group(part.component) != group]
        least, most = sum(part.least for part in inside), sum(part.most for part in inside)
        if least < most:
            least = max(least, 100 - sum(part.most for part in outside))
            most = max(least, min(most, 100 - sum(part.least for part in outside)))
        for part in outside:
            if part.component in _UNSTATED and any(components.covers(part.component, own.component) for own in inside):
                most += part.most
        return round(least, 4), round(most, 4)

    def _named_leader(self, parts: list[Part]) -> str | None:
        """The group that a report without percentages calls the main one."""
        if any(part.least for part in parts):
            return None
        main = [part for part in parts if part.qualifier == "major"]
        groups = {self._group(part.component) for part in main or parts if part.qualifier in ("major", "present")}
        return groups.pop() if len(groups) == 1 else None
