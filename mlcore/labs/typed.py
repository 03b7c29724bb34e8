"""A result as a person or a program enters it: text or components, with Daudon types beside them."""

from collections.abc import Iterable, Mapping

from mlcore.labs.composition import Composition, Part, compose
from mlcore.labs.daudon import parse_types
from mlcore.labs.reports import parse_report


def typed_composition(text: str, parts: Iterable[Part] | None, types: Mapping[str, str]) -> Composition:
    """The text is read only if there are no parts. Types given for a place replace those in the text."""
    read = parse_report(text) if parts is None else Composition(tuple(parts))
    kept = [found for found in read.types if not types.get(found.place)]
    return compose(read.parts, kept + [found for place, codes in types.items() for found in parse_types(codes, place)])
