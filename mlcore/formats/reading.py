"""Finds the annotations among the files of an import."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from mlcore.errors import Refusal
from mlcore.formats.legends import Entry, read_legend
from mlcore.formats.matching import Pictures
from mlcore.formats.readers import coco, cvat, label_studio, labelme, object_maps, png, yolo
from mlcore.formats.sheets import Source, refusing
from mlcore.formats.tree import Tree

# Masks come last, since other formats bring pictures of their own.
READERS = (coco, labelme, label_studio, cvat, object_maps, yolo, png)

_EXPORT_EXTRAS = ("labels.csv", "datasheet.md", "papillae.csv")


@dataclass(frozen=True)
class Found:
    sources: list[Source]
    claimed: set[str]
    """The files that are annotations or belong to them."""
    others: list[str]
    embedded: dict[str, Callable[[], bytes]]
    """Pictures that exist only inside an annotation file, by the name to import them under."""
    styles: dict[str, Entry]
    """The index, colour and order of each label that an export lists."""

    def pictures_among(self, names: Iterable[str]) -> set[str]:
        """Those of these files that the annotations are about."""
        pictures, wanted = Pictures(names), set()
        for source in self.sources:
            with suppress(Refusal):  # reported when the annotations are read in earnest
                for sheet in source.sheets():
                    wanted.update(pictures.match(sheet, source.name).names)
        return wanted


def find(files: Mapping[str, Path], root: str = "") -> Found:
    """`files` are local files by their POSIX names within a folder called `root`. Nothing is drawn yet."""
    tree, sources = Tree(files, root), list[Source]()
    for reader in READERS:
        recognised = list(reader.find(tree))
        tree.taken.update(name for source in recognised for name in (source.name, *source.companions))
        sources += recognised
    for name, cause in list(tree.broken_json()):
        sources.append(Source("JSON", name, refusing(cause)))
        tree.taken.add(name)
    styles: dict[str, Entry] = {}
    for name in files if sources else ():
        if PurePosixPath(name).name.lower() in _EXPORT_EXTRAS:
            tree.taken.add(name)
        if PurePosixPath(name).name.lower() == "labels.csv":
            with suppress(Refusal):  # a reader that needs it reports it
                styles |= {entry.name: entry for entry in read_legend(files[name]).entries if entry.order is not None}
    embedded = {name: content for source in sources for name, content in source.embedded.items()}
    return Found(sources, tree.taken, list(tree.names()), embedded, styles)
