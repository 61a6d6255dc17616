"""`cusp label`: add or correct a run's golds and fields."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from cusp_agents.cli.options import AsJson, RunPath
from cusp_agents.cli.output import note, print_json
from cusp_agents.support.text import one_line, printable

_LISTED = 20


def command(
    run: RunPath,
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="Rows with an id, and an answer or other fields.")
    ],
    selected: Annotated[
        bool,
        typer.Option(
            "--selected", help="These questions are no random sample: calibrate leaves them out."
        ),
    ] = False,
    answer_format: Annotated[
        Literal["auto", "letter", "text", "index0", "index1"],
        typer.Option(help="How the file names an option."),
    ] = "auto",
    withdraw_blank: Annotated[
        bool, typer.Option("--withdraw-blank", help="A blank answer makes a question unlabelled.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Add or correct gold answers and fields, with no model call. The former ones are kept."""
    from cusp_agents.evaluation.labelling import label

    done = label(
        run,
        file,
        source="selected" if selected else "file",
        answer_format=answer_format,
        withdraw_blank=withdraw_blank,
    )
    for line in done.notes:
        note(f"note: {one_line(line)}")
    if done.unknown:
        note(
            f"note: {len(done.unknown):,} ids are no finished question of the run and were left "
            f"out, first {done.unknown[0]!r}; if it gains them, repeat this command"
        )
    if as_json:
        print_json(done.model_dump(mode="json"))
        return
    print(
        f"Golds added: {done.added:,}. Corrected: {len(done.corrected):,}. "
        f"Questions with new fields: {done.fields:,}. Unchanged: {done.unchanged:,}."
    )
    for each in done.corrected[:_LISTED]:
        print(printable(one_line(f"{each.id}: {each.was} -> {each.now or '(unlabelled)'}")))
    if len(done.corrected) > _LISTED:
        print(f"and {len(done.corrected) - _LISTED:,} more, which --json lists")
