"""What an admin, or a search, may choose about a recipe."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mlcore.errors import Refusal

_SWITCH = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


@dataclass(frozen=True)
class Setting:
    """Its kind is its default's: a switch, a number from `low` to `high`, or one of `choices`."""

    name: str
    title: str
    default: bool | int | float | str
    low: float = 0
    high: float = 0
    log: bool = False
    """Whether a search should spread its trials by ratio."""
    choices: tuple[str, ...] = ()
    searched: bool = False

    def checked(self, value: object) -> bool | int | float | str:
        """The value, which may be typed text, as this setting's kind."""
        text = str(value).strip().lower()
        if isinstance(self.default, bool):
            if text not in _SWITCH:
                raise Refusal(f"The setting {self.name} must be yes or no.")
            return _SWITCH[text]
        if isinstance(self.default, str):
            for choice in self.choices:
                if choice.lower() == text:
                    return choice
            raise Refusal(f"The setting {self.name} must be one of {', '.join(self.choices)}.")
        is_whole = isinstance(self.default, int)
        try:
            number = float(text)
        except ValueError:
            number = float("nan")
        if not self.low <= number <= self.high or (is_whole and not number.is_integer()):
            kind = "a whole number" if is_whole else "a number"
            raise Refusal(f"The setting {self.name} must be {kind} from {self.low:g} to {self.high:g}.")
        return int(number) if is_whole else number


def chosen(declared: Sequence[Setting], given: Mapping[str, object] | None) -> dict[str, Any]:
    """A value for every declared setting: the given one, or else the default."""
    given = given or {}
    names = [setting.name for setting in declared]
    for name in given:
        if name not in names:
            advice = f"Choose from {', '.join(names)}." if names else "This recipe has none."
            raise Refusal(f"There is no setting named {name!r}. {advice}")
    return {each.name: each.checked(given[each.name]) if each.name in given else each.default for each in declared}
