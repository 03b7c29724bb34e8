"""What to send with each write, so that it is timed to its end and not only as far as a refusal."""

from typing import Any

from annotate.accounts.models import User
from annotate.cases.models import Frame
from annotate.studies.models import Role, Study
from annotate.tracing.models import Tracing


def by_request(study: Study, admin: User, ids: dict[str, Any]) -> dict[str, Any]:
    """By the names that `app_addresses.asks` gives. A write that is not listed is sent nothing."""
    new = list(study.frames.filter(status=Frame.Status.NEW).order_by("-pk").values_list("pk", flat=True)[:20])
    waiting = study.tracings.filter(state=Tracing.State.SUBMITTED).exclude(tracer=admin).order_by("-pk")
    heads = [str(pk) for pk in waiting.values_list("head", flat=True)[:2]]
    code, other = study.patients.get(pk=ids["patient"]).code, study.patients.latest("pk")
    place = {"side": "right", "pole": "lower", "time_ms": 0}
    shared = {
        ("POST api/S/frames/actions/",): {"action": "queue", "frames": new},
        ("POST S/frames/",): {"action": "unusable", "frames": new[:2], "reason": "Dark"},
        ("POST api/S/review/approve/", "POST S/review/sheet/"): {"revisions": heads},
        ("POST api/revisions/N/return/",): {"comment": "Again"},
        ("POST api/tracings/N/submit/",): {"revision": str(ids["own_revision"])},
        ("POST api/tracings/N/correction/approve/",): {"revision": str(ids["revision"])},
        ("POST api/tracings/N/correction/revisions/",): {
            "base": str(ids["revision"]),
            "shapes": [],
            "outcome": "empty",
        },
        ("POST api/S/patients/", "POST S/patients/new/", "PATCH api/patients/N/", "POST S/patients/N/code/"): {
            "code": "new"
        },
        ("POST api/patients/N/merge/",): {"into": other.pk},
        ("POST api/patients/N/withdrawal/", "POST S/patients/N/withdrawal/"): {"confirmation": code},
        ("POST api/S/exports/", "POST S/exports/"): {"format": "csv"},
        (
            *("PATCH api/S/", "POST api/S/labels/", "PATCH api/S/labels/N/", "POST S/settings/labels/add/"),
            *("POST api/patients/N/procedures/", "PATCH api/procedures/N/", "POST S/patients/N/procedures/new/"),
            *("POST api/procedures/N/specimens/", "PATCH api/specimens/N/", "POST api/recordings/N/recorder/"),
        ): {"name": "New"},
        ("PUT api/S/members/N/", "POST api/S/invitations/", "POST S/people/N/"): {"role": Role.REVIEWER},
        ("PUT api/S/protocol/", "POST S/protocol/edit/"): {"text": "Trace each stone."},
        ("PATCH api/recordings/N/", "POST S/patients/recordings/N/specimen/"): {"specimen": ids["specimen"]},
        ("POST api/recordings/N/frames/", "POST S/patients/recordings/N/frames/"): {"time_ms": 0},
        ("PUT api/recordings/N/blanking/",): {"outline": None, "boxes": [[0, 0, 9, 9]]},
        ("POST api/labs/parse/", "POST api/specimens/N/lab-results/"): {"text": "uric acid"},
        ("POST api/S/labs/",): {"patient": other.code, "text": "uric acid"},
        ("PUT api/S/labs/rule/", "POST S/labs/rule/"): {"grouping": study.class_grouping, "threshold": 60},
        ("POST api/specimens/N/call/", "POST S/specimens/N/"): {"composition": "cystine"},
        ("PUT api/S/training-policy/",): {"every": 50},
        ("POST api/S/imports/",): {"files": [{"name": "b.png", "size": 9, "modified": 0}], "patient": code},
        ("POST api/recordings/N/papillae/",): place,
        ("POST S/papillae/recordings/N/mark/",): {"place": "right lower", "time_ms": 0},
        ("POST api/papillae/N/frame/", "PUT api/papillae/N/frame/", "POST S/papillae/N/frame/"): {
            "recording": ids["recording"],
            "time_ms": 0,
        },
    }
    return {name: body for names, body in shared.items() for name in names}
