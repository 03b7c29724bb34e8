import json
import subprocess
import sys
import time
from uuid import uuid4

from annotate.cases.models import Recording
from annotate.runtime import home
from annotate.studies.models import Study
from mlcore.synthetic import write_dataset


def test_a_killed_import_runs_again_to_one_result_and_names_the_broken_file(command, tmp_path):
    slug = uuid4().hex
    write_dataset(tmp_path, patients=10, frames=3, width=64, height=48)
    (tmp_path / "images/broken.mp4").write_bytes(b"not a video")
    arguments = ["import", str(tmp_path), "--study", slug, "--label", "stone", "--approve", "--json"]
    recordings = Recording.objects.filter(study__slug=slug)
    with subprocess.Popen([sys.executable, "-m", "annotate", *arguments], stderr=subprocess.DEVNULL) as first:
        while first.poll() is None and recordings.count() < 2:
            time.sleep(0.02)
        first.kill()
    study = Study.objects.get(slug=slug)
    assert study.batches.get().imported.state == "unfinished"
    assert not study.patients.filter(frames=None).exists()

    second = command(*arguments)
    result = json.loads(second.stdout)
    assert second.returncode == 1
    assert "1 file failed. The rest went in. 'images/broken.mp4'" in second.stderr.splitlines()[-1]
    assert [failure["file"] for failure in result["failures"]] == ["images/broken.mp4"]
    assert (result["recordings"], result["patients"], result["unconfirmed"]) == (30, 10, 0)
    assert (study.batches.count(), study.frames.count(), study.tracings.ground_truth().count()) == (1, 30, 30)
    assert not list(home.folder("import-scratch").iterdir())
    # Other tests share the workers, which need not embed these frames.
    study.jobs.all().delete()
