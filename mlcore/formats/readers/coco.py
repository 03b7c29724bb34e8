"""COCO: polygons, both forms of run-length encoding, and panoptic PNGs."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from mlcore import masks
from mlcore.errors import Refusal
from mlcore.formats import geometry, pixels
from mlcore.formats.documents import Groups, Json
from mlcore.formats.sheets import ANY_LABEL, UNNAMED, Mark, Sheet, Source, named, stated_size
from mlcore.formats.tree import Tree

UNKNOWN_KEY = "not_exhaustive_category_ids"
"""LVIS's field of an image, for the categories that were not fully traced on it."""


def find(tree: Tree) -> Iterator[Source]:
    for name, document in tree.json():
        if not document.is_list and {"images", "categories"} <= document.keys:
            maps = _panoptic_maps(tree, name, document)
            paths = {file: tree.files[found] for file, found in maps.items()}
            yield Source("COCO", name, partial(_read, document, paths), tuple(maps.values()), has_many=True)


def _panoptic_maps(tree: Tree, name: str, document: Json) -> dict[str, str]:
    """The PNGs that the annotations name: in the folder called after the file, or else beside it."""
    first = next(document.items("annotations.item"), None)
    if not isinstance(first, dict) or "segments_info" not in first:
        return {}
    path = PurePosixPath(name)
    near = {**tree.inside(path.parent), **tree.inside(path.parent / path.stem)}
    files = map(str, document.items("annotations.item.file_name"))
    return {file: near[file.lower()] for file in files if file.lower() in near}


def _read(document: Json, maps: Mapping[str, Path]) -> Iterator[Sheet]:
    if "annotations" not in document.keys:
        raise Refusal("It lists pictures but has no annotations.")
    names: dict[str, str] = {}
    for category in document.items("categories.item"):
        if names.setdefault(str(category["id"]), named(category["name"])) != named(category["name"]):
            raise Refusal(f"Two categories have the id {category['id']}.")
    listed: dict[str, bool] = {}
    for key in map(str, document.items("images.item.id")):
        listed[key] = key not in listed
    with Groups.of((record["image_id"], record) for record in document.items("annotations.item")) as groups:
        for image in document.items("images.item"):
            picture = str(image.get("file_name") or image["coco_url"])
            try:
                if not listed[str(image["id"])]:
                    raise Refusal(f"Another picture also has the id {image['id']}.")
                yield _sheet(picture, image, groups.records(image["id"]), names, maps)
            except Refusal as refusal:
                yield Sheet(picture, fault=str(refusal))
        for key in groups.keys():  # noqa: SIM118
            if key not in listed:
                yield Sheet(f"image {key}", fault="Annotations name this id, but no picture in the file has it.")


def _sheet(picture: str, image: Any, records: list[Any], names: dict[str, str], maps: Mapping[str, Path]) -> Sheet:
    def label(record: Any) -> str:
        return names.get(str(record["category_id"]), f"{UNNAMED}category {record['category_id']}")

    size, marks, predictions = stated_size(image.get("height"), image.get("width")), [], 0
    for record in records:
        if "segments_info" in record:
            if record["file_name"] not in maps:
                raise Refusal("Its panoptic PNG is missing.")
            ids = pixels.colours(pixels.open_mask(maps[record["file_name"]]), red_first=False)
            if (size := size or ids.shape[:2]) != ids.shape:
                raise Refusal("Its panoptic PNG is not the size that the file states.")
            marks += [Mark(label(part), pixels.where(ids, part["id"])) for part in record["segments_info"]]
        elif "category_id" not in record:
            marks.append(Mark(ANY_LABEL, geometry.not_an_outline("without a category")))
        else:
            predictions += "score" in record
            marks.append(Mark(label(record), partial(_draw, record.get("segmentation")), view=_view(record)))
    if predictions:
        raise Refusal("Its shapes have scores, so they are a model's predictions and not ground truth.")
    traced = None
    if UNKNOWN_KEY in image:
        unknown = set(map(str, image[UNKNOWN_KEY]))
        traced = frozenset(name for key, name in names.items() if key not in unknown)
    return Sheet(picture, marks, size, traced)


def _view(record: Any) -> str:
    attributes = record.get("attributes")
    return str(attributes.get("view", "")) if isinstance(attributes, dict) else ""


def _draw(segmentation: Any, height: int, width: int) -> str:
    if not segmentation:
        raise Refusal("it is a box, not an outline")
    # The type decides, since run lengths also come with `iscrowd` 0.
    if isinstance(segmentation, list):
        parts = segmentation if isinstance(segmentation[0], list) else [segmentation]
        return geometry.fill([geometry.points(part) for part in parts], height, width)
    if stated_size(*segmentation["size"]) != (height, width):
        raise Refusal(f"its mask's size is {segmentation['size']}, not the picture's [{height}, {width}]")
    counts = segmentation["counts"]
    if not isinstance(counts, str):
        return masks.encode(geometry.alternating(counts, height * width).reshape(width, height).T)
    try:
        # Some tools write empty runs, with which pycocotools gets boxes and unions wrong.
        return masks.encode(masks.decode(counts, height, width))
    except Refusal:
        raise Refusal("its run lengths are damaged") from None
