"""python -m fuzz: run each target under atheris, which ends its process when it stops."""

import subprocess
import sys
import tempfile
from pathlib import Path

import click

from fuzz import mutations

NAMES = ("admission", "pipeline", "numbers", "dates", "policy")
FINDS = Path(__file__).parents[1] / "tests/limits/finds"


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(NAMES))
@click.option("--seconds", default=120, help="For each target.")
def main(names, seconds):
    """Fuzz the readers. An input that breaks one is saved in tests/limits/finds, where it is a failing test."""
    if len(names) == 1:
        _fuzz(names[0], seconds)
    commands = {name: [sys.executable, "-m", "fuzz", name, f"--seconds={seconds}"] for name in names or NAMES}
    if broken := [name for name, command in commands.items() if subprocess.run(command).returncode]:
        raise click.ClickException(f"found an input that breaks {', '.join(broken)}; see {FINDS}")


def _fuzz(name, seconds):
    import atheris

    with atheris.instrument_imports(include=["claimseal", "tomllib"]):
        from fuzz import targets

    target = getattr(targets, name)
    FINDS.mkdir(exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=f"fuzz-{name}-"))
    (corpus := folder / "corpus").mkdir()
    for number, data in enumerate(targets.TARGETS[target]):
        (corpus / str(number)).write_bytes(data)
    spelled = ("".join(f"\\x{byte:02x}" for byte in token.encode()) for token in mutations.TOKENS)
    (folder / "tokens").write_text("".join(f'"{token}"\n' for token in spelled))
    flags = {"max_total_time": seconds, "timeout": 60, "dict": folder / "tokens", "artifact_prefix": f"{FINDS}/{name}-"}

    def mutate(data, most_bytes, seed):
        return (mutations.within_json(data, seed) or atheris.Mutate(data, most_bytes))[:most_bytes]

    arguments = [name, str(corpus), "-print_final_stats=1", *(f"-{flag}={value}" for flag, value in flags.items())]
    atheris.Setup(arguments, target, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
