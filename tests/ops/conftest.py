import json
import re

import pytest
from click.testing import CliRunner

from claimseal.cli import main
from tests.kafka.harness import PATIENCE_SECONDS, Workers, eventually, fresh_pipeline


@pytest.fixture
def claimseal(tmp_path, monkeypatch):
    """Run a command in an empty folder. `claimseal.use(pipeline)` points the commands at a pipeline."""
    monkeypatch.chdir(tmp_path)

    def run(line, status=0, **options):
        done = CliRunner().invoke(main, line, catch_exceptions=False, **options)
        assert done.exit_code == status, done.output
        done.records = lambda: [json.loads(each) for each in done.stdout.splitlines()]
        return done

    def use(pipeline):
        monkeypatch.setattr("claimseal.cli.announcing.RECEIPT_SECONDS", PATIENCE_SECONDS)
        monkeypatch.setenv("CLAIMSEAL_BOOTSTRAP", pipeline.connection.bootstrap)
        monkeypatch.setenv("CLAIMSEAL_PREFIX", pipeline.connection.prefix)
        return pipeline

    run.use = use
    run.save = lambda name, *records: (tmp_path / name).write_text("".join(json.dumps(each) + "\n" for each in records))
    return run


@pytest.fixture(scope="package")
def two_workers(bootstrap, tmp_path_factory):
    """Four partitions, shared by two workers. `owners` has each worker's partitions, and `store` is their artifacts."""
    folder = tmp_path_factory.mktemp("operations")
    (folder / "store").mkdir()
    with fresh_pipeline(bootstrap) as pipeline, Workers(pipeline, folder) as start:
        workers = [start("--artifact-root", folder / "store") for _ in range(2)]

        def shares():
            said = (re.findall(r"assigned partitions (.*)", worker.log) or ["[]"] for worker in workers)
            found = [json.loads(lines[-1]) for lines in said]
            return found if [len(share) for share in found] == [2, 2] else None

        pipeline.owners, pipeline.store = eventually(shares, "two partitions each"), folder / "store"
        yield pipeline


@pytest.fixture
def served(two_workers, claimseal):
    """The workers that this folder's tests share. Each test uses runs and sources of its own."""
    return claimseal.use(two_workers)
