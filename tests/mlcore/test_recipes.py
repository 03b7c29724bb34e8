import subprocess
import sys

import pytest

from mlcore import recipes
from mlcore.errors import Refusal


def test_an_unknown_recipe_is_refused_with_the_choices():
    with pytest.raises(Refusal, match="fast"):
        recipes.recipe("fsat")


def test_listing_recipes_does_not_import_torch():
    code = "import sys, mlcore.recipes; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
