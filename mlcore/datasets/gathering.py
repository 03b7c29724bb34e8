"""Turns a file, a folder or a zip into one tree of plain files: zips unpacked, clutter passed over.

The tree is made in a scratch folder, of links to the files themselves, so nothing is copied or written beside them.
"""

import lzma
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from mlcore.datasets import limits
from mlcore.errors import Refusal
from mlcore.text import composed, text_of

_CLUTTER = re.compile(
    r"\..*|~\$.*|__macosx|\$recycle\.bin|system volume information|(eh)?thumbs\.db|desktop\.ini|icon\r|dicomdir"
    r"|(readme|licen[cs]e)([.\w-]*\.(txt|md|rst|pdf))?",
    re.IGNORECASE,
)
_UTF8_FLAG = 0x800
_DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, ValueError, OSError)


def clean_name(name: str) -> str:
    """A path as a browser or a zip gives it, with forward slashes. Refused if it could lead out of its folder."""
    path = PurePosixPath(composed(name).replace("\\", "/"))
    if not path.parts or path.is_absolute() or ".." in path.parts or "\0" in name:
        raise Refusal("The name is not a path inside the folder.")
    if len(name) > limits.LONGEST_NAME or any(len(part.encode(errors="replace")) > 255 for part in path.parts):
        raise Refusal("The name is too long. Shorten it.")
    return str(path).encode(errors="replace").decode()


def check_depth(name: str) -> None:
    if name.count("/") > limits.DEEPEST_FOLDER:
        raise Refusal(f"Folders are nested more than {limits.DEEPEST_FOLDER} deep. Flatten them.")


def is_clutter(name: str) -> bool:
    return any(_CLUTTER.fullmatch(part) for part in PurePosixPath(name).parts)


@dataclass
class Tree:
    root: Path
    files: dict[str, Path] = field(default_factory=dict)
    """By name under the root. A zip inside a folder becomes a folder of the same name."""
    failures: dict[str, str] = field(default_factory=dict)
    _seen: int = 0
    _room: int = 0

    def add(self, name: str, source: Path) -> None:
        """Add a file or a zip. With no name, a zip's contents go at the root."""
        self._count(1)
        if not source.is_file():
            self.failures[name] = "This is not a plain file, or it is a link to nothing."
        elif is_zip(name or source.name):
            self._room += limits.MOST_EXPANSION * source.stat().st_size
            self._unpack(name, source, depth=1)
        elif place := self._place(name):
            place.symlink_to(source.absolute())
            self.files[name] = place

    def write(self, name: str, content: bytes) -> None:
        if place := self._place(name := clean_name(name)):
            place.write_bytes(content)
            self.files[name] = place

    def _count(self, files: int) -> None:
        self._seen += files
        if self._seen > limits.MOST_FILES:
            raise Refusal(f"An import may hold {limits.MOST_FILES:,} files, and this holds more. Import it in parts.")

    def _place(self, name: str) -> Path | None:
        place = self.root / name
        try:
            place.parent.mkdir(parents=True, exist_ok=True)
            if not place.exists():
                return place
        except (FileExistsError, NotADirectoryError):
            pass
        self.failures[name] = "Two entries have this name, and only the first was read."
        return None

    def _unpack(self, name: str, source: Path, depth: int) -> None:
        if depth > limits.DEEPEST_ZIP:
            raise Refusal(f"Zips are nested more than {limits.DEEPEST_ZIP} deep. Unpack them first.")
        try:
            archive = zipfile.ZipFile(source)
        except (*_DAMAGE, NotImplementedError):
            self.failures[name or source.name] = "The zip is damaged or incomplete. Make it or copy it again."
            return
        with archive:
            members = [member for member in archive.infolist() if not member.filename.endswith(("/", "\\"))]
            self._count(len(members))
            self._reserve(sum(member.file_size for member in members))
            for inner, member in self._named(
                name, members, wrapper=PurePosixPath(name or clean_name(source.name)).stem
            ):
                self._extract(archive, member, inner, depth)

    def _reserve(self, size: int) -> None:
        """zipfile never gives more of a member than its stated size, so stated sizes can be trusted."""
        self._room -= size
        if self._room + limits.ZIP_ALLOWANCE < 0:
            raise Refusal(
                f"The zips unpack to more than {limits.MOST_EXPANSION} times their size, plus "
                f"{limits.ZIP_ALLOWANCE // 2**30} GB. Import the files unzipped."
            )
        if size > shutil.disk_usage(self.root).free:
            raise Refusal(f"Unpacking the zip needs {size / 2**30:.1f} GB, and the disk has less. Make room.")

    def _named(self, name: str, members: list[zipfile.ZipInfo], wrapper: str) -> list[tuple[str, zipfile.ZipInfo]]:
        named = []
        for member in members:
            try:
                inner = clean_name(_name_of(member))
            except Refusal as refusal:
                self.failures[_join(name, member.filename[:200])] = str(refusal)
                continue
            if not is_clutter(inner):
                named.append((inner, member))
        # Zipping a folder wraps its files in that folder's name. Without it, the zip imports as the folder does.
        if all(inner.startswith(f"{wrapper}/") for inner, _ in named):
            named = [(inner.removeprefix(f"{wrapper}/"), member) for inner, member in named]
        return [(_join(name, inner), member) for inner, member in named]

    def _extract(self, archive: zipfile.ZipFile, member: zipfile.ZipInfo, name: str, depth: int) -> None:
        check_depth(name)
        if not (place := self._place(name)):
            return
        try:
            with archive.open(member) as packed, place.open("wb") as unpacked:
                shutil.copyfileobj(packed, unpacked, 2**20)
        except NotImplementedError:
            self.failures[name] = "The zip uses a compression method that cannot be read. Import the files unzipped."
        except RuntimeError:
            self.failures[name] = "The zip has a password. Import the files unzipped."
        except _DAMAGE:
            place.unlink(missing_ok=True)
            self.failures[name] = "The file could not be unpacked: the zip is damaged, or the disk is full."
        else:
            if is_zip(name):
                moved = place.rename(self.root / f".nested-{depth}")
                self._unpack(name, moved, depth + 1)
                moved.unlink()
            else:
                self.files[name] = place


def gather(source: Path, root: Path) -> Tree:
    """Lay `source` out under the empty folder `root`."""
    tree = Tree(root)
    if source.is_dir():
        for name, path in walk(source, "", tree.failures):
            tree.add(name, path)
    elif source.exists():
        tree.add("" if is_zip(source.name) else clean_name(source.name), source)
    else:
        raise Refusal(f"There is no file or folder at {source}.")
    return tree


def walk(
    folder: Path, prefix: str, failures: dict[str, str], visited: set[Path] | None = None
) -> Iterator[tuple[str, Path]]:
    """The name and path of each file. Links to folders are followed, and each folder is read once."""
    visited = visited or set()
    visited.add(folder.resolve())
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        failures[prefix or "."] = f"The folder cannot be read: {error.strerror}."
        return
    for path in entries:
        if is_clutter(path.name):
            continue
        name = clean_name(_join(prefix, path.name))
        check_depth(name)
        if not path.is_dir():
            yield name, path
        elif path.resolve() not in visited:
            yield from walk(path, name, failures, visited)


def is_zip(name: str) -> bool:
    return name.lower().endswith(".zip")


def _name_of(member: zipfile.ZipInfo) -> str:
    """Without the flag, Windows means the format's own code page, and macOS means UTF-8 all the same."""
    # From Python 3.12 on, a name that came in a Unicode field of its own has taken the place of the original.
    if member.flag_bits & _UTF8_FLAG or member.filename.isascii() or member.filename != member.orig_filename:
        return member.filename
    return text_of(member.filename.encode("cp437"), ("utf-8", "cp437"))


def _join(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name
