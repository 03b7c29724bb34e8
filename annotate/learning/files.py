"""The live models on files that are not imported."""

import csv
import json
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from heapq import nlargest
from itertools import count
from operator import itemgetter
from pathlib import Path, PurePosixPath

from PIL import Image

from annotate.jobs.running import Watcher
from annotate.learning import services
from annotate.learning.shots import loaded
from annotate.learning.snapshots import MOST_SIGHTINGS
from annotate.studies.models import Study
from mlcore import masks, recipes
from mlcore.datasets.frames_table import is_frames_table, read_listing
from mlcore.datasets.gathering import gather
from mlcore.errors import Refusal
from mlcore.examples import LoadedShot, Sighting
from mlcore.media.film import Spacing
from mlcore.media.intake import survey
from mlcore.media.kinds import admit
from mlcore.media.opening import looks_like_media, open_media
from mlcore.tables import write_csv

TABLE = "predictions.csv"
_COMPANIONS = {".csv", ".tsv", ".xlsx", ".json", ".xml", ".txt", ".md", ".yaml", ".yml", ".pdf", ".img", ".obj"}
"""Files that lie beside pictures without being any. Another file that cannot be read is a failure."""
Row = list[str | int | float | None]


@dataclass
class Outcome:
    files: int = 0
    frames: int = 0
    failures: dict[str, str] = field(default_factory=dict)


def predict(*, study: Study, source: Path, out: Path, progress: Watcher, allow_grey: bool = False) -> Outcome:
    """Write `masks/` and the table into `out`. A file that cannot be read fails alone."""
    predictor = _Predictor(study)
    if not (out / TABLE).exists() and any((out / "masks").glob("*")):
        raise Refusal(f"{out / 'masks'} holds files that predict did not write. Choose another folder for --out.")
    with tempfile.TemporaryDirectory() as scratch:
        tree = gather(source, Path(scratch))
        files = _pictures(tree.files, source, out)
        outcome = Outcome(failures=tree.failures)
        if not files and not outcome.failures:
            raise Refusal(f"There is no picture or video in {source}.")
        predictor.reserve(files)
        spacings = _spacings(tree.files, files) if study.is_radiograph else {}

        def rows(folder: Path) -> Iterator[Row]:
            for done, (name, path) in enumerate(files.items()):
                progress(done, len(files), "")
                try:
                    found = predictor.rows(name, path, folder, spacings.get(path), allow_grey=allow_grey)
                except Refusal as refusal:
                    outcome.failures[name] = str(refusal)
                else:
                    outcome.files, outcome.frames = outcome.files + 1, outcome.frames + len(found)
                    yield from found

        try:
            (out / "masks").mkdir(parents=True, exist_ok=True)
            staging = tempfile.TemporaryDirectory(prefix=".", dir=out)
        except OSError as error:
            raise Refusal(f"Cannot write to {out}: {error.strerror}.") from error
        with staging as staged:
            with Path(staged, TABLE).open("w", newline="", encoding="utf-8") as table:
                write_csv(table, predictor.header, rows(Path(staged)))
            _publish(Path(staged), out)
    return outcome


def _publish(staged: Path, out: Path) -> None:
    """Only a finished run replaces the last one, and none of the last one's masks stays to pass for a new one."""
    for path in _listed(out / TABLE, out / "masks") if (out / TABLE).exists() else []:
        path.unlink()
    (staged / TABLE).replace(out / TABLE)
    # A file that failed halfway has left masks, but no rows.
    for path in _listed(out / TABLE, staged):
        path.replace(out / "masks" / path.name)


def _listed(table: Path, folder: Path) -> list[Path]:
    """The folder's masks that the table names."""
    with table.open(newline="", errors="replace", encoding="utf-8") as file:
        names = {row.get("mask") for row in csv.DictReader(file)}
    return [path for path in folder.iterdir() if f"masks/{path.name}" in names]


def _pictures(files: dict[str, Path], source: Path, out: Path) -> dict[str, Path]:
    """Without earlier output, or the masks of a data set, whose pictures are named as in its frames.csv."""
    written = (out / "masks").resolve()
    files = {name: path for name, path in files.items() if written not in path.resolve().parents}
    if {name.partition("/")[0] for name in files} >= {"images", "masks"}:
        files = {name.removeprefix("images/"): path for name, path in files.items() if name.startswith("images/")}
    if list(files) == [source.name]:
        # Not its link in the scratch folder: an ANALYZE header needs the file that lies beside it.
        return {source.name: source}
    return {
        name: path for name, path in files.items() if path.suffix.lower() not in _COMPANIONS or looks_like_media(path)
    }


def _spacings(everything: dict[str, Path], pictures: dict[str, Path]) -> dict[Path, Spacing | None]:
    """What a frames.csv says, which an import would also take over a file's own."""
    tables, wanted = {name: path for name, path in everything.items() if is_frames_table(name)}, set(pictures.values())
    listing = read_listing(tables, [name for name, path in everything.items() if path in wanted])
    return {everything[name]: case.spacing for name, case in listing.cases.items()}


class _Predictor:
    def __init__(self, study: Study) -> None:
        segmenter = services.live_model(study.pk)
        if segmenter is None:
            raise Refusal(f"The study has no live model. Run: lithotrace train --study {study.slug}")
        classifier = services.live_model(study.pk, recipes.COMPOSITION)
        self._encoder = segmenter.encoder
        self._classifier_encoder = (classifier or segmenter).encoder
        self._segmenter, self._classifier = loaded(segmenter), classifier and loaded(classifier)
        self._labels, self._is_radiograph = list(study.labels.all()), study.is_radiograph
        self._stone_labels = {label.pk for label in self._labels if label.is_stone}
        self._owners: dict[str, tuple[str, int | None]] = {}
        areas = [f"{label.name}_area" for label in self._labels]
        self.header = ["file", "composition", "confidence", *areas, "mask", "time_ms"]
        self.header += ["candidates", "spacing_x_mm", "spacing_y_mm"] if self._is_radiograph else []

    def reserve(self, files: dict[str, Path]) -> None:
        """The first file with a stem keeps it, so that a renamed mask never takes another file's name."""
        for name in files:
            self._owners.setdefault(PurePosixPath(name).stem.casefold(), (name, None))

    def rows(self, name: str, path: Path, folder: Path, spacing: Spacing | None, *, allow_grey: bool) -> list[Row]:
        """One for each frame. A video has one composition, pooled over its largest views of a stone."""
        rows: list[Row] = []
        largest: list[tuple[int, Sighting]] = []
        with open_media(path) as media:
            admit(media, radiograph=self._is_radiograph, allow_grey=allow_grey)
            media.spacing = spacing or media.spacing
            found = survey(media)
            size, crop = (media.height, media.width), found.blanking.crop(media.width, media.height)
            for time, picture in media.pictures(found.chosen):
                shot = LoadedShot(found.blanking.apply(picture), crop, self._encoder, media.film(time))
                outline = (answer := self._segmenter.predict(shot)).masks
                stone = masks.union([outline[label] for label in self._stone_labels & outline.keys()], *size)
                seen = [(area, Sighting(shot, stone))] if (area := masks.area(stone, *size)) else []
                if media.moving:
                    largest = nlargest(MOST_SIGHTINGS, largest + seen, key=itemgetter(0))
                moment = time if len(media.times) > 1 else None
                areas = [masks.area(outline[each.pk], *size) if each.pk in outline else None for each in self._labels]
                written = self._write(folder, name, moment, outline, size)
                rows.append([name, *self._call([] if media.moving else seen), *areas, written, moment])
                rows[-1] += (
                    [json.dumps(answer.candidates), *(media.spacing or (None, None))] if self._is_radiograph else []
                )
        if not rows:
            raise Refusal("No frame is sharp and well exposed enough to use.")
        if largest:
            pooled = self._call(largest)
            rows = [[name, *pooled, *row[3:]] for row in rows]
        return rows

    def _call(self, seen: list[tuple[int, Sighting]]) -> Row:
        if not (seen and self._classifier):
            return [None, None]
        call = self._classifier.predict(self._for_classifier(sighting) for _, sighting in seen)
        return [call.likeliest if call.is_sure else None, round(call.confidence, 4)]

    def _for_classifier(self, sighting: Sighting) -> Sighting:
        """The study may have changed its encoder between training the two models."""
        if self._classifier_encoder == self._encoder:
            return sighting
        return sighting._replace(shot=LoadedShot(sighting.shot.pixels(), sighting.shot.crop, self._classifier_encoder))

    def _write(
        self, folder: Path, name: str, time: int | None, outline: Mapping[int, str], size: tuple[int, int]
    ) -> str:
        stem = PurePosixPath(name).stem + ("" if time is None else f"_{time}ms")
        # Names that differ only in case are one file on some disks.
        choices = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
        free = next(each for each in choices if self._owners.setdefault(each.casefold(), (name, time)) == (name, time))
        known = [label for label in self._labels if label.pk in outline]
        layers = [(label.order, label.index, masks.decode(outline[label.pk], *size)) for label in known]
        try:
            Image.fromarray(masks.flatten(layers, *size)).save(folder / f"{free}.png", compress_level=3)
        except OSError as error:
            raise Refusal(f"Its mask cannot be written: {error.strerror}.") from error
        return f"masks/{free}.png"
