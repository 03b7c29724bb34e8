import io
import os
import struct
import sys
import zipfile
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlcore.datasets import limits
from mlcore.datasets.gathering import clean_name, gather
from mlcore.errors import Refusal


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.fixture
def lay_out(tmp_path):
    def lay_out(files, start=""):
        for name, content in files.items():
            (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "in" / name).write_bytes(content)
        (tmp_path / "tree").mkdir()
        return gather(tmp_path / "in" / start, tmp_path / "tree")

    return lay_out


def contents(tree):
    return {name: path.read_bytes() for name, path in tree.files.items()}


def test_a_folder_and_its_zips_become_one_tree_without_clutter(lay_out):
    inner = zipped({"c.png": b"c"})
    outer = zipped({"day\\b.png": b"b", "__MACOSX/day/._b.png": b"", "empty/": b"", "more.ZIP": inner})
    tree = lay_out({"a.png": b"a", "Thumbs.db": b"", ".git/HEAD": b"", "README.md": b"", "x/old.zip": outer})
    assert contents(tree) == {"a.png": b"a", "x/old.zip/day/b.png": b"b", "x/old.zip/more.ZIP/c.png": b"c"}
    assert not tree.failures


def test_a_zipped_folder_has_the_folders_names(lay_out):
    tree = lay_out({"set.zip": zipped({"set/images/a.png": b"a", "__MACOSX/set/._a": b""})}, "set.zip")
    assert contents(tree) == {"images/a.png": b"a"}


@pytest.mark.parametrize("name", ["../out.png", "a/../../out.png", "..\\out.png", "{folder}/out.png"])
def test_a_zip_cannot_write_outside_the_tree(lay_out, tmp_path, name):
    name = name.format(folder=tmp_path)
    tree = lay_out({"set.zip": zipped({name: b"x", "a.png": b"a"})}, "set.zip")
    assert contents(tree) == {"a.png": b"a"}
    assert tree.failures == {name: "The name is not a path inside the folder."}
    assert not list(tmp_path.rglob("out.png"))


@settings(derandomize=True, max_examples=200)
@given(st.text("./\\ a\0\u0301") | st.text())
def test_a_clean_name_stays_inside_and_is_stable(name):
    try:
        cleaned = clean_name(name)
    except Refusal:
        return
    assert os.path.normpath(f"/root/{cleaned}").startswith("/root/")
    assert clean_name(cleaned) == cleaned


def test_damage_fails_alone(lay_out):
    flipped = bytearray(zipped({"bad.png": bytes(range(256)), "good.png": b"g"}))
    flipped[60] ^= 0xFF
    locked = bytearray(zipped({"a.png": b"a"}))
    locked[locked.index(b"PK\x01\x02") + 8] |= 1
    tree = lay_out({"cut.zip": zipped({"a.png": b"a"})[:-9], "flipped.zip": flipped, "locked.zip": locked})
    assert contents(tree) == {"flipped.zip/good.png": b"g"}
    assert "damaged" in tree.failures["cut.zip"] and "damaged" in tree.failures["flipped.zip/bad.png"]
    assert "password" in tree.failures["locked.zip/a.png"]


def test_an_entry_cannot_replace_another(lay_out):
    tree = lay_out({"set.zip": zipped({"a": b"first", "./a": b"second", "a/b": b"third"})}, "set.zip")
    assert contents(tree) == {"a": b"first"}
    assert set(tree.failures) == {"a", "a/b"}


def test_expansion_is_refused_before_anything_is_unpacked(lay_out, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "ZIP_ALLOWANCE", 0)
    with pytest.raises(Refusal, match="more than 50 times"):
        lay_out({"set.zip": zipped({"a.png": b"a", "zeros.bmp": bytes(2**20)})})
    assert not list((tmp_path / "tree").iterdir())


def test_deep_nesting_is_refused(lay_out):
    content = b""
    for _ in range(limits.DEEPEST_ZIP + 1):
        content = zipped({"inner.zip": content})
    with pytest.raises(Refusal, match="Zips are nested"):
        lay_out({"set.zip": content})


@pytest.mark.parametrize("files", [dict.fromkeys("abcd", b""), {"set.zip": zipped(dict.fromkeys("abcd", b""))}])
def test_too_many_files_are_refused(lay_out, monkeypatch, files):
    monkeypatch.setattr(limits, "MOST_FILES", 3)
    with pytest.raises(Refusal, match="may hold 3 files"):
        lay_out(files)


def test_loops_and_pipes_do_not_hang(lay_out, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/again").symlink_to(tmp_path / "in")
    os.mkfifo(tmp_path / "in/pipe")
    tree = lay_out({"a.png": b"a"})
    assert (list(tree.files), list(tree.failures)) == (["a.png"], ["pipe"])


@pytest.mark.parametrize("written", ["ü".encode(), "u\u0308".encode(), "ü".encode("cp437")])
def test_names_without_the_utf8_flag_are_read_as_macos_and_windows_write_them(lay_out, written):
    stand_in = "Q" * len(written)
    archive = zipped({f"m{stand_in}ller.png": b"a"}).replace(f"m{stand_in}ller".encode(), b"m" + written + b"ller")
    assert contents(lay_out({"set.zip": archive}, "set.zip")) == {"müller.png": b"a"}


def test_a_name_may_come_in_a_unicode_field_of_its_own(lay_out):
    member, name = zipfile.ZipInfo("Lodz.png"), "Łódź.png"
    field = struct.pack("<BL", 1, zlib.crc32(b"Lodz.png")) + name.encode()
    member.extra = struct.pack("<HH", 0x7075, len(field)) + field
    expected = name if sys.version_info >= (3, 12) else "Lodz.png"
    assert contents(lay_out({"set.zip": zipped({member: b"a"})}, "set.zip")) == {expected: b"a"}
