import zipfile

from django.db import connection

from annotate.operations import backups
from annotate.runtime.fitness import MARK
from mlcore.synthetic import write_dataset


def contents(folder):
    """Every file but the datasheet, which states when it was made."""
    files = [path for path in folder.rglob("*") if path.is_file() and "datasheet" not in path.name.lower()]
    return {path.relative_to(folder): path.read_bytes() for path in files}


def test_a_restored_installation_exports_and_predicts_the_same(installation, tmp_path):
    first, second, backup = installation(), installation(), tmp_path / "backup.zip"
    data = write_dataset(tmp_path / "data", patients=3, frames=1)
    first.run("import", data, "--study", "s", "--label", "stone", "--approve")
    first.run("train", "--study", "s", "--recipe", "fast", "--set", "steps=20")
    assert first.run("backup", backup)["missing"] == []
    assert backup.stat().st_mode & 0o077 == 0
    assert "exists" in first.attempt("backup", backup).stderr
    assert "empty LITHOTRACE_HOME" in first.attempt("restore", backup).stderr

    damaged = bytearray(backup.read_bytes())
    damaged[zipfile.ZipFile(backup).infolist()[-1].header_offset + 400] ^= 1
    (tmp_path / "damaged.zip").write_bytes(damaged)
    assert "not a whole Lithotrace backup" in second.attempt("restore", tmp_path / "damaged.zip").stderr
    assert list(map(str, contents(second.home / "files"))) == [MARK]

    second.run("restore", backup)
    for name, each in (("first", first), ("second", second)):
        each.run("export", tmp_path / name / "export", "--study", "s", "--format", "masks")
        each.run("predict", data / "images", "--study", "s", "--out", tmp_path / name / "predictions")
    assert len(contents(tmp_path / "first")) >= 11
    assert contents(tmp_path / "first") == contents(tmp_path / "second")


def test_a_newer_clients_script_suits_an_older_server(db, monkeypatch, tmp_path):
    def client(name, *arguments, output=None):
        if name == "pg_restore":
            output.write(b"SET lock_timeout = 0;\nSET transaction_timeout = 0;\nSET row_security = off;\n")

    monkeypatch.setattr(backups, "_client", client)
    backups._restore_database(tmp_path / "database.dump")
    with connection.cursor() as cursor:
        cursor.execute((tmp_path / "database.sql").read_text())
        cursor.execute("SHOW row_security")
        assert cursor.fetchone() == ("off",)
