from typing import Any

from django.db import models
from django.db.models import Exists, F, OuterRef, Q, Value
from django.db.models.functions import Coalesce
from django.urls import reverse

from annotate.cases.models import Frame, Patient
from annotate.labs.models import LabResult
from annotate.learning import results
from mlcore import recipes
from mlcore.masks import dice


class Snapshot(models.Model):
    """Exactly what one retrain learnt from and was scored on."""

    study = models.ForeignKey("studies.Study", models.CASCADE, related_name="snapshots")
    class_grouping = models.CharField(max_length=20)
    class_threshold = models.PositiveSmallIntegerField(null=True)
    approved = models.PositiveIntegerField(default=0)
    """The labels spent: how many frames were approved, whether or not it had room for them all."""
    created_at = models.DateTimeField(auto_now_add=True)


class SnapshotFrame(models.Model):
    snapshot = models.ForeignKey(Snapshot, models.CASCADE, related_name="frames")
    frame = models.ForeignKey(Frame, models.CASCADE, related_name="+")
    revision = models.ForeignKey("tracing.Revision", models.CASCADE, related_name="+")
    split = models.CharField(max_length=10, choices=Patient.Split)


class SnapshotSpecimen(models.Model):
    snapshot = models.ForeignKey(Snapshot, models.CASCADE, related_name="specimens")
    result = models.ForeignKey(LabResult, models.CASCADE, related_name="+")
    composition = models.CharField(max_length=60)
    split = models.CharField(max_length=10, choices=Patient.Split)


class ModelVersionQuerySet(models.QuerySet["ModelVersion"]):
    def with_staleness(self) -> "ModelVersionQuerySet":
        """Set `stale` where scores were voided, and on classifiers whose lab results or class rule have changed.

        It is derived and not stored, so that a correction made during the training is not missed. Also set
        `is_superseded` on a model that was live before a newer one.
        """
        is_current = Exists(LabResult.objects.current().filter(pk=OuterRef("result")))
        corrected = Exists(SnapshotSpecimen.objects.filter(~is_current, snapshot=OuterRef("snapshot")))
        same_rule = Q(snapshot__class_grouping=F("study__class_grouping"), then=F("now"))
        newer = ModelVersion.objects.filter(study=OuterRef("study"), task=OuterRef("task"), pk__gt=OuterRef("pk"))
        listed = self.annotate(is_superseded=Q(Exists(newer.filter(live=True)), has_been_live=True))
        return listed.alias(
            then=Coalesce("snapshot__class_threshold", Value(0)), now=Coalesce("study__class_threshold", Value(0))
        ).annotate(stale=Q(scores_voided=True) | Q(task=recipes.COMPOSITION) & (Q(corrected) | ~same_rule))


class ModelVersion(models.Model):
    class Task(models.TextChoices):
        SEGMENTATION = recipes.SEGMENTATION, "Segmenter"
        COMPOSITION = recipes.COMPOSITION, "Classifier"
        CLICKS = recipes.CLICKS, "Click decoder"

    study = models.ForeignKey("studies.Study", models.CASCADE, related_name="models")
    task = models.CharField(max_length=12, choices=Task)
    number = models.PositiveIntegerField()
    snapshot = models.ForeignKey(Snapshot, models.RESTRICT, related_name="models")
    recipe = models.CharField(max_length=40)
    encoder = models.CharField(max_length=40)
    settings = models.JSONField()
    seed = models.PositiveIntegerField()
    versions = models.JSONField()
    """Of the software that trained it."""
    weights = models.FileField(max_length=200)
    scores = models.JSONField()
    """By split, in the form that the task's module in `results` reads."""
    scores_voided = models.BooleanField(default=False)
    """A merge showed that a scored patient had also trained or gated it, so that split's scores were removed."""
    withdrawn_patients = models.PositiveIntegerField(default=0)
    """How many of the patients who trained or tuned it have since been withdrawn."""
    scores_withdrawn = models.BooleanField(default=False)
    """A split's scores were removed, because they showed a withdrawn patient's lab result."""
    verdict = models.TextField()
    """Why it did or did not go live when it was trained."""
    live = models.BooleanField(default=False)
    has_been_live = models.BooleanField(default=False)
    package = models.FileField(max_length=200, blank=True)
    """Its ONNX graph and model card as a zip, once somebody has asked for them."""
    run = models.ForeignKey("TrainingRun", models.SET_NULL, null=True, related_name="models")
    seconds = models.FloatField()
    trained_by = models.ForeignKey("accounts.User", models.PROTECT, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    objects = ModelVersionQuerySet.as_manager()

    class Meta:
        ordering = ["-id"]
        constraints = [
            models.UniqueConstraint(fields=["study", "task", "number"], name="one_model_per_number"),
            models.UniqueConstraint(fields=["study", "task"], name="one_live_model", condition=Q(live=True)),
        ]

    def __str__(self) -> str:
        return f"{self.get_task_display()} {self.number}"

    def get_absolute_url(self) -> str:
        return reverse("model", args=[self.study.slug, self.pk])

    @property
    def judged_as(self) -> str:
        """The name of its modules in `scoring` and `results`."""
        return recipes.recipe(self.recipe).judged_as

    def main_scores(self, split: str) -> list[dict[str, Any]]:
        """Estimates such as each label's Dice, with a title and a baseline. Empty with too few patients."""
        scores = self.scores[split]
        return [row | {"split": split} for row in results.of(self.judged_as).headlines(scores)] if scores else []

    @property
    def validation_scores(self) -> list[dict[str, Any]]:
        return self.main_scores(Patient.Split.VALIDATION)

    @property
    def reported_scores(self) -> list[dict[str, Any]]:
        """On test patients, or else on validation patients. Empty if the model is unscored."""
        return self.main_scores(Patient.Split.TEST) or self.validation_scores

    @property
    def headline(self) -> dict[str, Any] | None:
        return next(iter(self.reported_scores), None)

    @property
    def may_go_live(self) -> bool:
        """A click decoder must have needed fewer clicks than the stock one on validation patients."""
        return self.task != recipes.CLICKS or any(row["value"] < row["baseline"] for row in self.validation_scores)


class FrameScore(models.Model):
    """How a segmenter did on one validation frame."""

    model = models.ForeignKey(ModelVersion, models.CASCADE, related_name="+", db_index=False)
    frame = models.ForeignKey(Frame, models.CASCADE, related_name="+")
    revision = models.ForeignKey("tracing.Revision", models.CASCADE, related_name="+")
    overlaps = models.JSONField()
    """By label id: the pixels traced, predicted, and both."""
    masks = models.JSONField(null=True)
    """Its answer, kept for the worst frames only."""

    class Meta:
        constraints = [models.UniqueConstraint(fields=["model", "revision"], name="one_frame_score")]

    @property
    def worst_dice(self) -> float:
        return min((dice(*pixels) for pixels in self.overlaps.values()), default=1)


class TrainingRun(models.Model):
    """What a retrain, a cross-validation or a search has found so far. Its job holds the request and the state."""

    job = models.OneToOneField("jobs.Job", models.CASCADE, primary_key=True, related_name="training_run")
    is_automatic = models.BooleanField(default=False)
    curves = models.JSONField(default=list)
    """Pairs of a name and its points, each [step, loss]."""
    trials = models.JSONField(default=list)
    """Each has its `settings`, the mean of each of its `folds`, and a pooled `score` or a `failure`."""
    baselines = models.JSONField(default=dict)
    """Their scores on the same folds, by title."""

    frames = models.ManyToManyField(Frame, related_name="training_runs")
    """Kept until the study's next run, so that the cache holds on to the embeddings which that run will need."""
    fingerprint = models.CharField(max_length=64, blank=True)
    """Of the labels that the checkpoints, marks and trials came from."""
    checkpoints = models.JSONField(default=dict)
    marks = models.JSONField(default=list)
    """For each finished fold of the trial under way."""

    def get_absolute_url(self) -> str:
        return reverse("run", args=[self.job.study.slug, self.pk])

    @property
    def best_trial(self) -> dict[str, Any] | None:
        """The earliest of equals, so that the defaults win a tie."""
        return max(
            (each for each in self.trials if each["score"]), key=lambda each: each["score"]["value"], default=None
        )


class TrainingPolicy(models.Model):
    study = models.OneToOneField("studies.Study", models.CASCADE, primary_key=True, related_name="+")
    every = models.PositiveIntegerField(default=0)
    """A retrain starts by itself after this many approvals; never, if 0."""
    approvals = models.PositiveIntegerField(default=0)
    """Since the last retrain began."""
    recipes = models.JSONField(default=dict)
    """By task: a recipe's name and settings, which a retrain uses in place of the usual."""


class Prediction(models.Model):
    """A segmenter's answer for one frame."""

    model = models.ForeignKey(ModelVersion, models.CASCADE, related_name="predictions")
    frame = models.ForeignKey(Frame, models.CASCADE, related_name="predictions")
    masks = models.JSONField()
    """Counts by label id."""
    uncertainty = models.FloatField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["frame", "model"], name="one_prediction")]


class Disagreement(models.Model):
    """How far a submitted revision is from the live segmenter's answer."""

    revision = models.OneToOneField("tracing.Revision", models.CASCADE, related_name="disagreement")
    model = models.ForeignKey(ModelVersion, models.CASCADE, related_name="+")
    value = models.FloatField()
    """One minus the Dice of the label on which they differ most."""
    label = models.ForeignKey("studies.Label", models.SET_NULL, null=True, related_name="+")


class FrameVector(models.Model):
    """A recipe's features of a frame or of one mask on it, kept so that a retrain describes only what is new."""

    frame = models.ForeignKey(Frame, models.CASCADE, related_name="+")
    pixel_hash = models.CharField(max_length=64)
    key = models.CharField(max_length=100)
    values = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["frame", "key"], name="one_frame_vector")]


class Round(models.Model):
    """The frames that one segmenter put in the tracers' queue."""

    study = models.ForeignKey("studies.Study", models.CASCADE, related_name="rounds")
    number = models.PositiveIntegerField()
    model = models.ForeignKey(ModelVersion, models.RESTRICT, null=True, related_name="rounds")
    strategy = models.CharField(max_length=40)
    scored = models.PositiveIntegerField(default=0)
    """How many frames the model looked at to choose these."""
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint(fields=["study", "number"], name="one_round_per_number")]

    def get_absolute_url(self) -> str:
        return reverse("round", args=[self.study.slug, self.number])
