import shutil
from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from annotate.runtime.command import ProductCommand, Result
from mlcore import weights
from mlcore.composition.settings import BACKBONES
from mlcore.sam.variants import variant


class Command(ProductCommand):
    help = "Download pretrained weights into a folder, to carry to a closed network."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("folder", type=Path)
        parser.add_argument("models", nargs="*", help="Hub names of more models, besides the defaults.")

    def needs_database(self, options: dict[str, Any]) -> bool:
        return False

    def run(self, **options: Any) -> Result:
        names = [variant().hub_name, *BACKBONES, *options["models"]]
        for name in names:
            shutil.copytree(weights.folder(name), options["folder"] / name.rpartition("/")[2], dirs_exist_ok=True)
        return {"folder": str(options["folder"]), "models": names}

    def describe(self, result: Result) -> str:
        return f"{result['folder']} holds {', '.join(result['models'])}. Point LITHOTRACE_WEIGHTS at it."
