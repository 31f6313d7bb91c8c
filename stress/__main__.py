"""The command: runs each part in a cell of its own, and fails if any found a fault."""

import compileall
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click

import rota
from rota.runners.runtime import Runtime
from rota.settings import Settings
from stress import cell

PARTS = ("crashes", "api", "parsers", "limits")
_MINUTES = click.FloatRange(min=0, min_open=True)


@click.command(epilog=f"Parts: {', '.join(PARTS)}.")
@click.argument("parts", nargs=-1, type=click.Choice(PARTS), metavar="[PART]...")
@click.option("--seed", type=int, default=1, show_default=True, help="For every choice. Timing still varies.")
@click.option("--kills", type=click.IntRange(1), default=500, show_default=True, help="Of the daemon, in `crashes`.")
@click.option("--requests", type=click.IntRange(0), default=40, show_default=True, help="Generated, for each route.")
@click.option("--inputs", type=click.IntRange(1), default=3000, show_default=True, help="For each parser.")
@click.option("--only", metavar="REGEX", default="", help="Only the routes, parsers or limits with such a name.")
@click.option("--minutes", type=_MINUTES, default=20, show_default=True, help="A part that takes longer fails.")
@click.option("--keep", type=click.Path(file_okay=False, path_type=Path), help="Leave each part's files in here.")
def main(parts: tuple[str, ...], minutes: float, keep: Path | None, **options: object) -> None:
    """Try to break Rota, with no network and none of your files in reach. Default: every part."""
    settings = Settings(node=None, pi=None)
    Runtime(settings).install(lambda part: None)
    compileall.compile_dir(Path(rota.__file__).parent, quiet=1)  # a cell cannot write the caches

    def passes(part: str) -> bool:
        began = time.monotonic()
        passed, said = cell.run(part, {**options, "cache_dir": str(settings.cache_dir)}, minutes * 60, keep)
        click.echo(f"{part}: {'passed' if passed else 'FAILED'} in {time.monotonic() - began:.0f} s\n{said}")
        return passed

    parts = parts or PARTS
    with ThreadPoolExecutor(2) as pool:  # `crashes` takes as long as the others together
        failed = [part for part, passed in zip(parts, pool.map(passes, parts), strict=True) if not passed]
    if failed:
        raise click.ClickException(f"Faults in {', '.join(failed)}.")


main(prog_name="python -m stress")
