import os
from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from annotate.imports.models import Import, Outcome
from annotate.imports.planning import Naming, patient_folder
from annotate.imports.services import import_path
from annotate.jobs.waiting import progress_bar
from annotate.runtime.command import ProductCommand, Result
from annotate.studies.models import Study

_LISTED = 50


class Command(ProductCommand):
    help = "Import a video, picture, DICOM file, folder, zip or annotation export."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("path", type=Path)
        parser.add_argument("--study", required=True, help="It is created if it is new.")
        parser.add_argument(
            "--modality", choices=Study.Modality.values, default="", help="Of a new study. By default, the files tell."
        )
        parser.add_argument("--patient", default="", help="The study code for files that frames.csv does not cover.")
        parser.add_argument("--procedure", default="", help="Tells this procedure from the patient's others.")
        parser.add_argument(
            "--patient-folders",
            choices=Import.Folders.values,
            default="",
            help="Each folder in PATH is one patient. codes: its name is the study code, which all members see. "
            "private: the patient gets a new code, and only admins see the folder's name.",
        )
        parser.add_argument(
            "--patient-prefix", action="store_true", help="Each file's name starts with the study code: K017_2.png."
        )
        parser.add_argument("--allow-grey", action="store_true", help="Take grey stills as endoscopy.")
        parser.add_argument("--label", default="", help="The label of binary masks.")
        parser.add_argument("--approve", action="store_true", help="Confirm blanking; accept shapes as ground truth.")

    def run(self, **options: Any) -> Result:
        with progress_bar("Import") as progress:
            owner, summary = import_path(
                source=Path(os.path.abspath(options["path"])),  # noqa: PTH100 (a link keeps the name that it was given)
                study_name=options["study"],
                naming=Naming(
                    options["patient"], options["procedure"], options["patient_folders"], options["patient_prefix"]
                ),
                label=options["label"],
                approve=options["approve"],
                allow_grey=options["allow_grey"],
                modality=options["modality"],
                progress=progress,
            )
        outcomes = owner.outcomes.all()
        codes = outcomes.exclude(recording=None).values_list("name", "recording__procedure__patient__code")
        return summary | {
            "study": owner.batch.study.slug,
            "modality": owner.batch.study.modality,
            "page": owner.get_absolute_url(),
            "approve": owner.approve,
            "unconfirmed": outcomes.exclude(recording=None).filter(recording__confirmed_at=None).count(),
            "folders": {patient_folder(name): code for name, code in codes} if owner.patient_folders else {},
            "failures": _causes(owner, Outcome.State.FAILED),
            "left_out": _causes(owner, Outcome.State.PARTIAL),
        }

    def describe(self, result: Result) -> str:
        kind = "Radiograph study" if result["modality"] == Study.Modality.RADIOGRAPH else "Study"
        lines = [
            f"{kind} {result['study']}: {_count(result['added'], 'recording')} added, "
            f"{result['recordings'] - result['added']:,} already there; "
            f"{_count(result['frames'], 'frame')} of {_count(result['patients'], 'patient')}."
        ]
        if result["lab_results"]:
            lines.append(f"{_count(result['lab_results'], 'lab result')} added.")
        lines += [f"{folder} is patient {code}" for folder, code in result["folders"].items() if folder != code]
        annotations = result["annotations"] or {"left_out": [], "left_out_count": 0}
        if "message" in annotations:
            lines.append(annotations["message"])
        lines += _listed("Failed", result["failures"], result["failed"])
        lines += _listed("Left out", result["left_out"], len(result["left_out"]))
        others = [each for each in annotations["left_out"] if each not in result["failures"]]
        lines += _listed("Left out", others, annotations["left_out_count"] - len(annotations["left_out"]) + len(others))
        if result["unconfirmed"]:
            lines.append("Only admins see the pictures until their blanking is confirmed.")
        if not result["approve"] and (result["unconfirmed"] or annotations.get("state") == "waiting"):
            lines.append(f"Go on in the browser at {result['page']}, or run this again with --approve.")
        # A file's name must not drive the terminal.
        return "\n".join("".join(letter if letter.isprintable() else "?" for letter in line) for line in lines)

    def failure(self, result: Result) -> str:
        if failures := result["failures"]:
            first = f"{failures[0]['file']!r}: {failures[0]['cause']}"
            went_in = result["recordings"] or (result["annotations"] and result["annotations"]["frames"])
            rest = "The rest went in." if went_in else "Nothing went in."
            return f"{_count(len(failures), 'file')} failed. {rest} {'The first is ' * (len(failures) > 1)}{first}"
        if left_out := result["left_out"]:
            return f"{left_out[0]['file']}: {left_out[0]['cause']}"
        annotations = result["annotations"]
        if annotations and annotations["state"] != "accepted" and (result["approve"] or not annotations["frames"]):
            return str(annotations["message"])
        return ""


def _causes(owner: Import, state: Outcome.State) -> list[dict[str, str]]:
    return [{"file": outcome.name, "cause": outcome.cause} for outcome in owner.outcomes.filter(state=state)]


def _listed(heading: str, causes: list[dict[str, str]], total: int) -> list[str]:
    lines = [f"{heading}: {each['file']}: {each['cause']}" for each in causes[:_LISTED]]
    return lines + ([f"{heading}: {total - _LISTED:,} more, listed on the import's page."] if total > _LISTED else [])


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
