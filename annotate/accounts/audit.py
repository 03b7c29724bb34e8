from django.db.models import Model

from annotate.accounts.models import AuditEvent, User


def record(action: str, subject: Model, *, by: User | None, study_id: int | None) -> None:
    """`by` is None for the command line."""
    AuditEvent.objects.create(
        action=action, actor=by, study_id=study_id, subject_type=subject._meta.label_lower, subject_id=subject.pk
    )
