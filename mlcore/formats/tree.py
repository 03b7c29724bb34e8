"""The files of one import, as the readers look through them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePosixPath

from mlcore.errors import Refusal
from mlcore.formats.documents import Json
from mlcore.formats.matching import stem

PICTURE_SUFFIXES = frozenset({".bmp", ".gif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"})
_NOT_PICTURES = (".csv", ".json", ".obj", ".txt", ".xml")


class Tree:
    def __init__(self, files: Mapping[str, Path], root: str) -> None:
        self.files, self._root = files, root
        self.taken: set[str] = set()
        """Names that a reader has recognised. The readers after it do not see them."""
        self._heads: dict[str, bytes] = {}

    def names(self) -> Iterator[str]:
        return (name for name in self._sorted if name not in self.taken)

    def head(self, name: str) -> bytes:
        """The first bytes, which say what kind of file it is."""
        if name not in self._heads:
            self._heads[name] = b""
            # A file that cannot be opened is reported with the pictures.
            with suppress(OSError), self.files[name].open("rb") as file:
                self._heads[name] = file.read(64)
        return self._heads[name]

    def opens_with(self, name: str, *starts: bytes) -> bool:
        """Whether the first character that is not white space or a byte-order mark is one of these."""
        return self.head(name).lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(starts)

    def folders(self, name: str) -> tuple[str, ...]:
        """The folders that a file lies in. At the top, that is the one that was imported."""
        return PurePosixPath(name).parent.parts or (self._root,)

    def inside(self, folder: PurePosixPath) -> Mapping[str, str]:
        """The names of a folder's own files, by their last part in lower case."""
        return self._folders.get(folder, {})

    def nearest(self, name: str, *wanted: str) -> str | None:
        """The first wanted file in the same folder or, failing that, in the nearest folder above."""
        for folder in PurePosixPath(name).parents:
            for file in wanted:
                if found := self.inside(folder).get(file):
                    return found
        return None

    def json(self) -> Iterator[tuple[str, Json]]:
        for name, document in self._scanned.items():
            if isinstance(document, Json) and name not in self.taken:
                yield name, document

    def broken_json(self) -> Iterator[tuple[str, str]]:
        for name, document in self._scanned.items():
            if isinstance(document, str) and name not in self.taken and name.lower().endswith(".json"):
                yield name, document

    @cached_property
    def stems(self) -> Counter[str]:
        """How many files that could be pictures have each stem, in lower case."""
        return Counter(stem(name) for name in self.files if not name.lower().endswith(_NOT_PICTURES))

    @cached_property
    def _sorted(self) -> list[str]:
        return sorted(self.files)

    @cached_property
    def _folders(self) -> dict[PurePosixPath, dict[str, str]]:
        folders: dict[PurePosixPath, dict[str, str]] = defaultdict(dict)
        for name in self._sorted:
            path = PurePosixPath(name)
            folders[path.parent][path.name.lower()] = name
        return folders

    @cached_property
    def _scanned(self) -> dict[str, Json | str]:
        scanned: dict[str, Json | str] = {}
        for name in self.names():
            if name.lower().endswith(".json") or self.opens_with(name, b"{", b"["):
                try:
                    scanned[name] = Json.scan(self.files[name])
                except Refusal as refusal:
                    scanned[name] = str(refusal)
                except OSError as error:
                    scanned[name] = f"It cannot be read: {error.strerror}."
        return scanned
