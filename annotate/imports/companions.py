"""What belongs with a file that is named alone: a header's pixels, or an annotation file's labels and pictures."""

import os
from pathlib import Path

from mlcore.datasets.frames_table import is_frames_table
from mlcore.datasets.gathering import Tree, clean_name, walk
from mlcore.formats.legends import LEGENDS
from mlcore.formats.reading import find
from mlcore.media import analyze
from mlcore.media.opening import looks_like_media

_YOLO_SETTINGS = ("data.yaml", "dataset.yaml")
_ANNOTATION_FOLDERS = ("annotations", "labels", "mask", "masks")


def meant_by(source: Path) -> Path:
    """A data set's table stands for its folder, and an ANALYZE image's pixels for their header."""
    if not source.is_file():
        return source
    if is_frames_table(source.name) or source.name.lower() in _YOLO_SETTINGS:
        return source.parent
    headers = map(source.with_suffix, (".hdr", ".HDR")) if source.suffix.lower() == ".img" else ()
    return next(filter(Path.is_file, headers), source)


def gather_around(source: Path, root: Path) -> Tree:
    """Lay the file and its companions out under the empty folder `root`."""
    tree, files = Tree(root), {clean_name(source.name): source}
    if os.access(source, os.R_OK):
        if analyze.recognises(source):
            pixels = analyze.companion(source)
            files[clean_name(pixels.name)] = pixels
        else:
            files = _annotated(source) or files
    for name, path in sorted(files.items()):
        tree.add(name, path)
    return tree


def _annotated(source: Path) -> dict[str, Path]:
    """If it is an annotation file, the part of its data set that it needs, named as in an import of the whole."""
    above = (folder.parent for folder in source.parents[:2] if folder.name.lower() in _ANNOTATION_FOLDERS)
    home = next(above, source.parent)

    def named(*paths: Path) -> dict[str, Path]:
        return {clean_name(path.relative_to(home).as_posix()): path for path in paths if path.is_file()}

    legends = (*LEGENDS, *_YOLO_SETTINGS, f"{source.stem}_names.txt")
    lists = [folder / legend for folder in (home, source.parent) for legend in legends]
    files = named(source, home / "shapes" / f"{source.stem}.json", *lists)
    found = find(files)
    if named(source).keys().isdisjoint(each.name for each in found.sources):
        return {}
    beside = named(*home.iterdir(), *source.parent.iterdir()) | dict(walk(home / "images", "images", {}))
    pictures = {name for name in found.pictures_among(beside.keys() - files.keys()) if looks_like_media(beside[name])}
    wanted = {*found.claimed, *pictures, *filter(is_frames_table, beside)}
    return {name: path for name, path in (files | beside).items() if name in wanted}
