"""Gives each file of an import its patient, procedure and specimen."""

import re
from functools import cache

from django.utils.crypto import get_random_string

from annotate.cases.models import Procedure, Recording, Specimen
from annotate.cases.services import get_patient, get_procedure, get_specimen
from annotate.cases.services.intake import hash_files
from annotate.cases.services.patients import find_patient
from annotate.imports.lab_results import classes_of
from annotate.imports.models import Import
from annotate.imports.planning import Entry, patient_folder
from annotate.studies.models import Study
from mlcore.datasets.frames_table import Case
from mlcore.errors import Refusal

_FACTS = ("side", "scope", "site")
_COUNTED_FOLDER = re.compile(
    r"(?:case|patient|pat|pt|p|exam|study|procedure|session|(?:new )?folder)?[\W_]*0*\d{0,3}\W*"
)
"""What recorders and people call the first, second and third folder of each day."""
_UNMISTAKABLE = "23456789ABCDEFGHJKMNPQRSTUVWXYZ"


class Register:
    def __init__(self, owner: Import, entries: list[Entry]) -> None:
        self._batch, self._study = owner.batch, owner.batch.study
        self._private = owner.patient_folders == Import.Folders.PRIVATE
        self._codes = _codes_given_before(self._study) if self._private else {}
        self._entries, self._earlier = entries, set(self._codes)
        self._is_ambiguous = cache(self._could_be_another_person)
        self._classes = classes_of(self._study, [entry.case for entry in entries])

    def place(self, entry: Entry) -> tuple[Procedure, Specimen | None]:
        """Get or create. Call it in the transaction that stores the file, so that a failure leaves no patient."""
        case = entry.case
        stratum = self._classes.get(case.patient.lower(), "")
        patient = get_patient(study=self._study, code=self._code(entry), split=case.split, stratum=stratum)
        procedure = get_procedure(patient=patient, name=case.procedure)
        # A procedure has one side, scope and site, so a row that names others is about another procedure.
        if differing := _differing(case, procedure):
            procedure = get_procedure(patient=patient, name=", ".join(filter(None, [case.procedure, *differing])))
        _add_facts(case, procedure)
        return procedure, get_specimen(procedure=procedure, name=case.specimen) if case.specimen else None

    def _code(self, entry: Entry) -> str:
        if not (entry.folder and self._private):
            return entry.case.patient or entry.folder
        if self._is_ambiguous(entry.folder.lower()):
            raise Refusal(
                f"An earlier import had a folder named '{entry.folder}' too, with other files. If it is the same "
                f"person, import this one as patient {self._codes[entry.folder.lower()]}. Otherwise rename it."
            )
        # Random, so that it tells nothing of the name and cannot meet a code that the lab gives out later.
        while entry.folder.lower() not in self._codes:
            if not find_patient(self._study, code := f"P-{get_random_string(6, _UNMISTAKABLE)}"):
                self._codes[entry.folder.lower()] = code
        return self._codes[entry.folder.lower()]

    def _could_be_another_person(self, folder: str) -> bool:
        """A name such as "Case 1" ties a folder to an earlier one only together with a file that both hold."""
        if folder not in self._earlier or not _COUNTED_FOLDER.fullmatch(folder):
            return False
        theirs = self._study.recordings.filter(procedure__patient__code=self._codes[folder])
        if theirs.filter(batch=self._batch).exists():
            return False
        hashes = set(theirs.values_list("file_hash", flat=True))
        return not any(hash_files([each.path]) in hashes for each in self._entries if each.folder.lower() == folder)


def _codes_given_before(study: Study) -> dict[str, str]:
    """Read from the recordings' own names, so that it follows a merge and keeps nothing of a withdrawn patient."""
    earlier = Recording.objects.filter(study=study, batch__imported__patient_folders=Import.Folders.PRIVATE)
    names = earlier.order_by("pk").values_list("source_name", "procedure__patient__code")
    return {patient_folder(name).lower(): code for name, code in names.iterator()}


def _differing(case: Case, procedure: Procedure) -> list[str]:
    pairs = [(getattr(case, fact), getattr(procedure, fact)) for fact in _FACTS]
    return [said for said, stored in pairs if said and stored and said.lower() != stored.lower()]


def _add_facts(case: Case, procedure: Procedure) -> None:
    new = [fact for fact in _FACTS if getattr(case, fact) and not getattr(procedure, fact)]
    for fact in new:
        if len(getattr(case, fact)) > (longest := Procedure._meta.get_field("scope").max_length or 0):
            raise Refusal(f"{case.row}: the {fact} is longer than {longest} characters.")
        setattr(procedure, fact, getattr(case, fact))
    procedure.save(update_fields=new)
