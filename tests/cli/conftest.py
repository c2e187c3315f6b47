import json

import pytest
from click.testing import CliRunner

from claimseal.cli import main


@pytest.fixture
def claimseal(tmp_path, monkeypatch):
    """Run a command in an empty folder. `claimseal.save(name, *records)` writes a file there."""
    monkeypatch.chdir(tmp_path)

    def run(line, status=0, **options):
        done = CliRunner().invoke(main, line, catch_exceptions=False, **options)
        assert done.exit_code == status, done.output
        done.records = lambda: [json.loads(each) for each in done.stdout.splitlines()]
        return done

    run.save = lambda name, *records: (tmp_path / name).write_text("".join(json.dumps(each) + "\n" for each in records))
    return run
