"""What a parser lets through must also fit the database, so damaged files go through whole imports too."""

import shutil
from contextlib import suppress
from functools import partial

from annotate.imports.planning import Naming
from annotate.imports.services import import_path
from annotate.labs.services.sheets import import_sheet
from annotate.studies import protocols
from mlcore.errors import Refusal
from tests import factories
from tests.annotation_files import put
from tests.fuzz import targets
from tests.fuzz.mutations import mutate


def _import(study, folder):
    put(folder, "f.png", targets.picture("PNG", targets.COLOUR[0, :5, :7]))
    naming = Naming(patient="" if (folder / "frames.csv").exists() or (folder / "a.zip").exists() else "p2")
    import_path(source=folder, study_name=study.slug, naming=naming, approve=True, progress=lambda *_: None)


def _sheet(study, folder):
    study.patients.get_or_create(code="p2", split="train")
    import_sheet(study=study, user=None, data=(folder / "sheet").read_bytes(), write=True, skip_faults=True)


def _example(study, folder):
    for path in folder.iterdir():
        with path.open("rb") as file:
            protocols.revise(study=study, text="x", by=None, picture=file)


def fuzz(asker, count, random, share, scratch):
    films = factories.study(modality="radiograph")
    grey = [targets.TARGETS[name][0] for name in ("DICOM film", "DICOM as JPEG-LS", "ANALYZE image")]
    ways = {targets.imported: _import, targets.sheet: _sheet}
    stored = [(name, write, ways[read]) for name, (write, read) in targets.TARGETS.items() if read in ways]
    for name, write, store in [*stored, ("protocol picture", targets.TARGETS["stills"][0], _example)]:
        for _ in range(2 * count if random.random() < share else 0):
            (folder := scratch / "files").mkdir()
            write(folder)
            path = random.choice(sorted(path for path in folder.rglob("*") if path.is_file()))
            path.write_bytes(content := mutate(path.read_bytes(), random))
            study = films if write in grey else asker.study
            asker.attempt(f"{name}: {path.name} {content[:400]!r}", partial(_or_refused, store, study, folder))
            shutil.rmtree(folder)


def _or_refused(store, study, folder):
    with suppress(Refusal):
        store(study, folder)
