from annotate.cases.services.blanking import confirm_blanking
from annotate.cases.services.intake import Intake, add_frame, take_in, take_in_placed
from annotate.cases.services.patients import get_patient, get_procedure, get_specimen

__all__ = [
    "Intake",
    "add_frame",
    "confirm_blanking",
    "get_patient",
    "get_procedure",
    "get_specimen",
    "take_in",
    "take_in_placed",
]
