"""Going back from a tuned click decoder to SAM's own."""

from django.db import transaction

from annotate.accounts import audit
from annotate.accounts.models import User
from annotate.learning.services import live_model, lock_models
from annotate.studies.models import Study
from mlcore import recipes


@transaction.atomic
def use_stock(*, study: Study, by: User | None) -> None:
    """For the frames that are handed out from now on."""
    lock_models(study)
    if live := live_model(study.pk, recipes.CLICKS):
        live.live = False
        live.save(update_fields=["live"])
        audit.record("went back to the stock decoder", live, by=by, study_id=study.pk)
