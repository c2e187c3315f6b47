import re
import subprocess
import sys
from pathlib import Path

import pytest

import claimseal

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize(
    ("example", "answer"),
    [("quickstart.py", "price = 55000 (CORROBORATED"), ("langgraph_fleet.py", "claimseal: 55000 (PREFERRED)")],
)
def test_example_runs_from_any_folder_and_prints_answers_and_a_digest(tmp_path, example, answer):
    done = subprocess.run([sys.executable, EXAMPLES / example], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert answer in done.stdout
    assert re.search("sha256:[0-9a-f]{64}", done.stdout)


def test_every_exported_name_loads():
    assert [getattr(claimseal, name).__name__ for name in claimseal.__all__] == claimseal.__all__


def test_in_process_client_loads_no_kafka_framework_or_model_library():
    script = "import sys, claimseal; claimseal.Client().open_run('r').result(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"aiokafka", "faust", "langgraph", "openai", "pydantic"} & set(loaded)
