import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import huggingface_hub
import pytest

from mlcore import weights
from mlcore.errors import Refusal
from mlcore.sam import variants


def cut_the_network(monkeypatch):
    def unreachable(*_, **__):
        raise OSError("no network")

    monkeypatch.setattr(huggingface_hub, "snapshot_download", unreachable)


@pytest.mark.parametrize("name", ["maker/model", "model"])
def test_a_supplied_folder_is_used_once_it_is_complete(tmp_path, monkeypatch, name):
    monkeypatch.setenv("LITHOTRACE_WEIGHTS", str(tmp_path))
    (tmp_path / name).mkdir(parents=True)
    (tmp_path / name / "config.json").touch()
    with pytest.raises(Refusal, match=r"lacks model\.safetensors"):
        weights.folder("maker/model")
    (tmp_path / name / "model.safetensors").touch()
    assert weights.folder("maker/model") == tmp_path / name


def test_an_official_checkpoint_is_preferred(tmp_path, monkeypatch):
    monkeypatch.setenv("LITHOTRACE_WEIGHTS", str(tmp_path))
    (tmp_path / "sam_vit_b_01ec64.pth").touch()
    assert variants.variant("sam-vit-b").weights_file() == tmp_path / "sam_vit_b_01ec64.pth"


def test_downloaded_weights_need_no_network(monkeypatch):
    first = variants.variant().weights_file()
    cut_the_network(monkeypatch)
    assert variants.variant().weights_file() == first


def test_a_newer_revision_in_the_hubs_cache_does_not_replace_the_weights(tmp_path, monkeypatch):
    pinned = variants.variant().weights_file().parent.name
    model = tmp_path / "models--facebook--sam2.1-hiera-tiny"
    for revision in (pinned, "newer"):
        (model / "snapshots" / revision).mkdir(parents=True)
        for name in ("config.json", "model.safetensors"):
            (model / "snapshots" / revision / name).touch()
    (model / "refs").mkdir()
    (model / "refs/main").write_text("newer")
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    assert variants.variant().weights_file().parent == model / "snapshots" / pinned


def test_missing_weights_say_how_to_supply_them(monkeypatch):
    cut_the_network(monkeypatch)
    with pytest.raises(Refusal, match=r"folder named model.*LITHOTRACE_WEIGHTS"):
        weights.folder("maker/model")


def test_a_conversion_happens_once_and_a_failed_one_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("LITHOTRACE_CACHE", str(tmp_path))

    def fail(path):
        path.write_text("half")
        raise MemoryError

    with pytest.raises(MemoryError):
        weights.converted("graph", fail)
    assert not (tmp_path / "graph").exists()
    writes = []
    with ThreadPoolExecutor(4) as pool:
        paths = pool.map(weights.converted, ["graph"] * 4, [lambda path: writes.append(path.write_text("whole"))] * 4)
        assert [path.read_text() for path in paths] == ["whole"] * 4
    assert len(writes) == 1


def test_clicks_need_no_torch_and_openvino_has_no_telemetry():
    code = """
import sys, mlcore.sam.decoder, mlcore.sam.encoder, openvino
assert "torch" not in sys.modules
assert not [name for name in sys.modules if name.startswith("openvino_telemetry.")]
"""
    subprocess.run([sys.executable, "-c", code], check=True)
