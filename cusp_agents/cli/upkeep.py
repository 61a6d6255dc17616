"""`cusp doctor` and `cusp cache`: checking a setup, and looking after a cache of draws."""

from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.filesize import decimal
from rich.table import Table

from cusp_agents.cli.options import AsJson, Models, Overrides, bytes_in, chosen_scenario, seconds_in
from cusp_agents.cli.output import console, note, plain, print_json
from cusp_agents.errors import CuspError, InputError
from cusp_agents.support.validation import suggest

if TYPE_CHECKING:
    from cusp_agents.cache.store import Cache, Holding


def doctor_command(
    scenario: Annotated[
        str | None, typer.Argument(metavar="[SCENARIO]", help="A shipped name or a file.")
    ] = None,
    settings: Overrides = None,
    as_json: AsJson = False,
    model: Models = None,
) -> None:
    """Check a scenario's settings, servers, models and data."""
    from cusp_agents.runner import doctor

    checks = doctor(chosen_scenario(scenario, model, settings))
    out, width = console(), max(len(check.part) for check in checks)
    for check in checks:
        if as_json:
            print_json(check.model_dump(mode="json"))
            continue
        status = plain(f"{check.status:9}", "green" if check.status == "ok" else "red")
        out.print(status, plain(f"{check.part:{width}}  {check.detail}"), soft_wrap=True)
        for warning in check.warnings:
            out.print(plain(f"{'note':9} {'':{width}}  {warning}", "yellow"), soft_wrap=True)
    if failed := sum(check.status != "ok" for check in checks):
        raise CuspError(f"{failed} of {len(checks)} checks failed; each says what mends it")


def cache_command(
    folder: Annotated[Path, typer.Argument(metavar="CACHE", help="The cache's folder.")],
    runs: Annotated[
        list[Path] | None, typer.Argument(metavar="[RUN]...", help="Runs to take in.")
    ] = None,
    older_than: Annotated[
        str | None, typer.Option(metavar="AGE", help="Remove what was not used for so long: 30d.")
    ] = None,
    model: Annotated[
        str | None, typer.Option("--remove-model", metavar="NAME", help="Remove this model's.")
    ] = None,
    max_size: Annotated[
        str | None, typer.Option(metavar="SIZE", help="Keep the most recently used that fit: 2GB.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Size up a cache of draws, take runs into it, or prune it."""
    from cusp_agents.cache.store import Cache
    from cusp_agents.store import open_run
    from cusp_agents.store.reader import holds_a_run

    age, size = seconds_in(older_than, "--older-than"), bytes_in(max_size, "--max-size")
    if holds_a_run(folder):
        raise InputError(f"{folder} is a run: name the cache first, as in cusp cache CACHE RUN")
    cache, opened = Cache(folder), [open_run(run) for run in runs or ()]
    if not (opened or cache.path.is_file()):
        raise InputError(f"{folder} holds no cache: name the folder of a scenario's `cache` key")
    try:
        for run in opened:
            from cusp_agents.cache.import_run import import_run

            taken = import_run(run, cache)
            note(f"{run.path}: {taken.draws:,} new draws, {taken.verdicts:,} new verdicts")
            for table, count in taken.unknown.items():
                note(f"note: {count:,} draws of {table} left out: the run lacks what made them")
            for problem in run.problems:
                note(f"note: {problem}")
        held = cache.holdings()
        if model is not None and model not in (names := [each.model for each in held]):
            remedy = suggest(model, names) if names else "it is empty"
            raise InputError(f"the cache has nothing of '{model}'; {remedy}")
        if (age, model, size) != (None, None, None):
            cache.prune(model=model, seconds=age, size=size)
            before, held = _count(held), cache.holdings()
            note(f"removed {before - _count(held):,} draws and verdicts")
        _describe(cache, held, as_json)
    finally:
        cache.close()


def _count(held: "list[Holding]") -> int:
    return sum(each.draws + each.verdicts for each in held)


def _describe(cache: "Cache", held: "list[Holding]", as_json: bool) -> None:
    folder, size = cache.path.parent, cache.size()
    draws, verdicts = sum(each.draws for each in held), sum(each.verdicts for each in held)
    if as_json:
        totals = {"cache": str(folder), "bytes": size, "draws": draws, "verdicts": verdicts}
        print_json(totals | {"models": [each.model_dump() for each in held]})
        return
    heading = f"{folder}: {draws:,} draws and {verdicts:,} verdicts in {decimal(size)}"
    console().print(plain(heading), soft_wrap=True)
    table = Table("model", box=None, pad_edge=False)
    for title in ("draws", "verdicts", "last used"):
        table.add_column(title, justify="right")
    for each in held:
        day = datetime.fromtimestamp(each.last_used, UTC).date().isoformat()
        table.add_row(plain(each.model), f"{each.draws:,}", f"{each.verdicts:,}", day)
    if held:
        console().print(table)
