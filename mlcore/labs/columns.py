"""Works out from its heading what each column of a lab sheet holds."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from mlcore.errors import Refusal
from mlcore.labs import components
from mlcore.labs.tokens import component_named
from mlcore.tables import column_key

_ID = r"(?: ?(?:id|code|number|no|nr|n|nummer|numero|identifier))?"
_NTH = r"(?:(?:\d(?:st|nd|rd|th)|first|second|third|main|major|primary|minor|secondary|tertiary) )?"
_COMPONENT = rf"(?:stone )?{_NTH}(?:comp|component|constituent|mineral|composant|constituant|komponente|bestandteil)"
_PERCENT = r"(?:percent|percentage|pct|perc|per cent|share|fraction|amount|pourcentage|prozent|anteil)"
_TYPE = r"(?:daudon(?: type)?|morpholog(?:y|ie|ical type)|type(?: morphologique)?)"

# Role: (title, the headings that mean it). Where two columns claim one role, the earlier pattern wins.
_ROLES = {
    "patient": (
        "Patient",
        [
            rf"(?:patient|patienten|pat|pt|paciente|participant|subject)(?: study)?{_ID}",
            r"(?:id|code|numero|n|no) (?:du )?patient",
            r"(?:study|record|case) ?(?:id|code|number|no)|pid|pseudonym",
            r"id|code|case|record",
        ],
    ),
    "procedure": ("Procedure", [rf"(?:procedure|operation|surgery|intervention|eingriff){_ID}"]),
    "specimen": (
        "Specimen",
        [
            rf"(?:specimen|sample|accession|echantillon|prelevement|probe|proben){_ID}",
            r"stone (?:id|number|no)",
        ],
    ),
    "date": (
        "Date of the result",
        [
            r"(?:lab|report|result|analysis|stone analysis) date|reported(?: on)?|analy[sz]ed(?: on)?|befunddatum"
            r"|date (?:of |d |du |de l )?(?:report(?:ed)?|result|analysis|analyse|resultat)|analysedatum",
            r"date|datum|fecha",
            r"date (?:received|of receipt|de reception)|received(?: on| date)?|eingangsdatum",
            r"(?:collection|sample) date|date (?:collected|of collection|de prelevement)|collected(?: on)?",
        ],
    ),
    "lab": ("Laboratory", [r"(?:lab|laboratory|laboratoire|labo|labor)(?: name)?"]),
    "method": ("Method", [r"(?:analysis )?(?:method|methode|technique|verfahren)"]),
    "report": (
        "Report text",
        [
            r"(?:stone |lab |calculus )?(?:composition|report|results?|analysis)(?: text| result| report| percent)?"
            r"|(?:stein)?(?:zusammensetzung|analyse)|befund|ergebnis|resultat|compte rendu|composition du calcul",
            r"stone type|steinart|(?:raw |free |lab )?text|findings",
        ],
    ),
    "nidus": ("Text for the nidus", [r"(?:nidus|core|nucleus|noyau|kern)(?: composition)?"]),
    "body": ("Text for the body", [r"(?:body|corps)(?: composition)?"]),
    "shell": ("Text for the shell", [r"(?:shell|schale)(?: composition)?"]),
    "component": ("Component of a pair", [rf"{_COMPONENT}(?: ?\d| principal| majoritaire| secondaire)?(?: name)?"]),
    "percent": (
        "Percentage of a pair",
        [rf"(?:{_COMPONENT} ?\d? |{_NTH}){_PERCENT}(?: ?\d| (?:of )?{_COMPONENT} ?\d?)?|\d {_PERCENT}"],
    ),
    "layer": ("Layer", [r"layer|couche|schicht"]),
    "daudon_whole": ("Daudon type", [r"daudon(?: type| class)?|morpholog(?:y|ie|ical type)|type morphologique"]),
    "daudon_surface": ("Daudon type of the surface", [rf"{_TYPE} (?:de )?surface|surface {_TYPE}"]),
    "daudon_section": ("Daudon type of the section", [rf"{_TYPE} (?:de )?section|section {_TYPE}"]),
    "age": ("Age", [r"(?:patient )?(?:age|alter|edad)(?: at (?:surgery|procedure))?(?: years| yrs| y| ans| jahre)?"]),
    "bmi": ("BMI", [r"(?:bmi|imc|body mass index)(?: kg m2)?"]),
    "stone_size_mm": (
        "Stone size in mm",
        [
            r"(?:stone (?:size|diameter)|steingrosse|taille du calcul)(?: in)?(?: [mc]m)?",
            r"(?:size|taille|grosse) [mc]m",
        ],
    ),
    # A bare "weight" may be the patient's, and a bare "site" the hospital.
    "stone_weight_mg": (
        "Stone weight",
        [
            r"(?:(?:stone|calculus|specimen|sample) (?:weight|mass)|steingewicht|poids du calcul)(?: in| en)?(?: m?g)?",
            r"(?:weight|mass|poids|gewicht)(?: in| en)? m?g",
        ],
    ),
    "location": (
        "Stone location",
        [
            r"(?:stone|calculus) (?:location|site|position|source)|steinlage|steinlokalisation"
            r"|(?:localisation|siege) du calcul",
            r"location|lo[ck]ali[sz]ation",
        ],
    ),
    "density_hu": (
        "Density in HU",
        [r"(?:stone |ct )?(?:density|densite|dichte|hu|hounsfield)(?: in)?(?: hu| uh| units)?"],
    ),
    "scope": ("Scope model", [r"(?:uretero|endo)?s[ck]ope?(?: model)?"]),
    "side": ("Side", [r"(?:stone )?side|laterality|cote|seite|lado"]),
    "ignore": ("Leave out", [r"(?:total|sum|summe)(?: percent)?|redcap .*|.* complete|complete"]),
}
_PATTERNS = [(role, rank, re.compile(pattern)) for role in _ROLES for rank, pattern in enumerate(_ROLES[role][1])]
_REPEATABLE = {"component", "percent", "ignore", ""}
# Such columns name a component, but are not about this stone.
_NOT_THE_STONE = re.compile(r"urin|serum|plasma|24 ?h|prior|previous|history|^blood$|^others?$")

# A column may also hold one component's share. Its role is then the component's key.
ROLES = {role: title for role, (title, _) in _ROLES.items()}
SHARE_ROLES = {key: f"Percentage of {components.label(key)}" for key in components.NAMES}


@dataclass
class Column:
    heading: str
    role: str  # empty if not recognised
    label: str = ""  # from a REDCap dictionary


def names_patient(key: str) -> bool:
    return any(pattern.fullmatch(key) for role, _, pattern in _PATTERNS if role == "patient")


def guess_role(heading: str) -> tuple[str, int]:
    """The role, and how weak a sign of it the heading is."""
    key = column_key(heading[:200].replace("%", " percent "))
    for role, rank, pattern in _PATTERNS:
        if pattern.fullmatch(key):
            return role, rank
    name = re.sub(rf"\b(?:{_PERCENT}|comp)\b", "", key)
    return ("" if _NOT_THE_STONE.search(key) else component_named(name) or ""), 0


def map_columns(headings: list[str], labels: list[str], chosen: Mapping[str, str]) -> list[Column]:
    """`chosen` overrides the guess: it maps a heading, or a position such as '#3', to a role."""
    guesses = [
        next((guess for guess in map(guess_role, filter(None, names)) if guess[0]), ("", 0))
        for names in zip(headings, labels, strict=True)
    ]
    roles = [role for role, _ in guesses]
    for index, role in enumerate(roles[:-1]):
        if role == "report" and roles[index + 1] == "percent" and "component" not in roles:
            roles[index] = "component"
    ranks = [rank for _, rank in guesses]
    places = {column_key(heading): index for index, heading in enumerate(headings)}
    positions = {f"#{index + 1}": index for index in range(len(headings))}
    for name, role in chosen.items():
        place = positions.get(name, places.get(column_key(name)))
        if place is None:
            raise Refusal(f"The sheet has no column '{name}'.")
        if role and role not in ROLES and role not in SHARE_ROLES:
            raise Refusal(f"A column cannot hold '{role}'. Use a component's key, or one of {', '.join(ROLES)}.")
        roles[place], ranks[place] = role, -1
    best = {role: min(rank for other, rank in zip(roles, ranks, strict=True) if other == role) for role in set(roles)}
    return [
        Column(heading, role if role in _REPEATABLE or role in SHARE_ROLES or rank == best[role] else "", label)
        for heading, role, rank, label in zip(headings, roles, ranks, labels, strict=True)
    ]


def paired(columns: list[Column]) -> list[tuple[int, int]]:
    """The places of each component and its percentage: by the numbers in their headings, or else in order."""

    def places(role: str) -> list[tuple[list[str], int]]:
        titles = ((place, column.label or column.heading) for place, column in enumerate(columns))
        return [(re.findall(r"\d+", title), place) for place, title in titles if columns[place].role == role]

    names, percents = places("component"), places("percent")
    if sorted(number for number, _ in names) == sorted(number for number, _ in percents):
        names, percents = sorted(names), sorted(percents)
    return [(name, percent) for (_, name), (_, percent) in zip(names, percents, strict=False)]


def parse_choices(choices: list[str]) -> dict[str, str]:
    if not all("=" in choice for choice in choices):
        raise Refusal("Choose a column as HEADING=ROLE, for example 'Case no=patient'.")
    return dict(choice.rsplit("=", 1) for choice in choices)


def mapping_fault(columns: list[Column]) -> str:
    """Why rows cannot be read with these columns, if they cannot."""
    roles = [column.role for column in columns]
    if "patient" not in roles:
        return "No column holds the patient's study code. Head it 'patient', or choose it."
    for role in ROLES:
        if role not in _REPEATABLE and roles.count(role) > 1:
            headings = " and ".join(f"'{column.heading}'" for column in columns if column.role == role)
            return f"The columns {headings} could each be the {ROLES[role].lower()}. Leave one out."
    if "percent" in roles and roles.count("percent") != roles.count("component"):
        return "Components and percentages must come in pairs of columns."
    if not set(roles) - {"patient", "procedure", "specimen", "date", "lab", "method", "ignore", ""}:
        return "No column holds a composition. Head it 'report', 'component' or a component's name, or choose it."
    return ""
