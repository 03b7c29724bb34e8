"""Where pretrained models, and graphs converted from them, come from."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import platformdirs
from filelock import FileLock

from mlcore.errors import Refusal

_FILES = ("config.json", "model.safetensors")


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

    cached = [try_to_load_from_cache(hub_name, name) for name in _FILES]
    if all(isinstance(path, str) for path in cached):
        return Path(str(cached[0])).parent
    try:
        downloaded = Path(snapshot_download(hub_name, allow_patterns=list(_FILES)))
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
