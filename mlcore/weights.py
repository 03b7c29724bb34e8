"""Where pretrained models, and graphs converted from them, come from."""

import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import platformdirs
from filelock import FileLock

from mlcore.errors import Refusal

_FILES = ("config.json", "model.safetensors")
_REVISIONS = {
    "facebook/dinov2-base": "f9e44c814b77203eaa57a6bdbbd535f21ede1415",
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "facebook/sam-vit-base": "70c1a07f894ebb5b307fd9eaaee97b9dfc16068f",
    "facebook/sam2.1-hiera-small": "ee5bba1d82bb8749febdf90f45e84b687142ba03",
    "facebook/sam2.1-hiera-tiny": "de431c4043854a71d8101e17995dfe596bf101a5",
    "timm/convnext_tiny.fb_in22k": "342f2588bb2ea79d793d0712c9be16ec6ae0149a",
    "timm/inception_v3.tv_in1k": "393d84cc85c467d8fbc0dc81a65c04e87a32572c",
    "timm/resnet18.a1_in1k": "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "timm/resnet34.a1_in1k": "0e8757122c4c09b15fb9300c0fd09b3fe89e28bf",
    "timm/resnet50.a1_in1k": "767268603ca0cb0bfe326fa87277f19c419566ef",
    "timm/vgg16.tv_in1k": "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
}
"""Embeddings and trained models rest on these very weights, so a new host or a restored backup must get the same."""


def supplied(name: str) -> Path | None:
    """The file or folder of this name in $LITHOTRACE_WEIGHTS, if it is there."""
    root = os.environ.get("LITHOTRACE_WEIGHTS")
    return path if root and (path := Path(root).expanduser() / name).exists() else None


def folder(hub_name: str) -> Path:
    """A folder that holds the model: the supplied one, an earlier download, or a new download, in that order."""
    short_name = hub_name.rpartition("/")[2]
    if found := supplied(hub_name) or supplied(short_name):
        if missing := [name for name in _FILES if not (found / name).is_file()]:
            raise Refusal(f"The weights folder {found} lacks {' and '.join(missing)}.")
        return found

    from huggingface_hub import snapshot_download, try_to_load_from_cache

    revision = _REVISIONS.get(hub_name)
    cached = [try_to_load_from_cache(hub_name, name, revision=revision) for name in _FILES]
    if all(isinstance(path, str) for path in cached):
        return Path(str(cached[0])).parent
    print(f"Downloading the pretrained model {hub_name}. This happens once.", file=sys.stderr)
    try:
        downloaded = Path(snapshot_download(hub_name, revision=revision, allow_patterns=list(_FILES)))
        # When the hub cannot be reached, the client hands back whatever an interrupted download left.
        for name in _FILES:
            (downloaded / name).stat()
    except Exception as error:
        raise Refusal(
            f"The weights of {hub_name} are not on this machine and could not be downloaded. Put its "
            f"{' and '.join(_FILES)} in a folder named {short_name}, and set LITHOTRACE_WEIGHTS to its parent."
        ) from error
    return downloaded


def converted(name: str, write: Callable[[Path], None]) -> Path:
    """The cached file of this name. If it is absent, one process makes it with `write` while the others wait."""
    cache = Path(os.environ.get("LITHOTRACE_CACHE") or platformdirs.user_cache_dir("lithotrace")).expanduser()
    path = cache / name
    if not path.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with FileLock(cache / f"{name}.lock"), tempfile.TemporaryDirectory(dir=cache) as scratch:
            if not path.exists():
                write(Path(scratch) / name)
                (Path(scratch) / name).replace(path)
    return path
