"""Printing what a run spent and reused, and what it is expected to take."""

from datetime import timedelta
from typing import TYPE_CHECKING

from rich.table import Table

from cusp_agents.cli.output import console, note, plain, print_json

if TYPE_CHECKING:
    from cusp_agents.runner.estimating import RunEstimate
    from cusp_agents.store.bills import Amounts, Bill


def _amount(name: str, value: float) -> str:
    if name == "seconds":
        return str(timedelta(seconds=round(value)))
    return f"{value:,.4f}" if name == "cost" else f"{value:,.0f}"


def _in_words(amounts: "Amounts", money: str) -> str:
    from cusp_agents.viewer.wording import counted

    parts = [counted(amounts.draws, "draw")]
    parts += [counted(amounts.verdicts, "verdict")] * bool(amounts.verdicts)
    if amounts.input_tokens or amounts.output_tokens:
        cached = f" ({amounts.cached_tokens:,} cached)" * bool(amounts.cached_tokens)
        parts.append(
            f"{amounts.input_tokens:,} tokens in{cached} and {amounts.output_tokens:,} out"
        )
    if amounts.cost is not None:
        parts.append(f"{money} {_amount('cost', amounts.cost)}")
    return ", ".join(parts)


def print_bill(bill: "Bill") -> None:
    """What was paid for, and what the cache saved."""
    console().print(plain(f"spent:  {_in_words(bill.spent, 'cost')}"), soft_wrap=True)
    console().print(plain(f"reused: {_in_words(bill.reused, 'worth')}"), soft_wrap=True)


def print_estimate(estimate: "RunEstimate", as_json: bool) -> None:
    """A table of what is spent and what is to come."""
    from cusp_agents.viewer.wording import counted

    if as_json:
        values = estimate.model_dump(mode="json")
        for name, forecast in estimate.amounts.items():
            values["amounts"][name]["total"] = forecast.total
        print_json(values)
        return
    table = Table("", box=None, pad_edge=False)
    for title in ("so far", "to come", "95% interval", "in all"):
        table.add_column(title, justify="right")
    for name, each in estimate.amounts.items():
        if each.total or name in ("calls", "cost"):
            ends = [_amount(name, end) for end in (each.low, each.high) if end is not None]
            spent, to_come, total = (
                _amount(name, v) for v in (each.spent, each.to_come, each.total)
            )
            title = "time" if name == "seconds" else name.replace("_", " ")
            table.add_row(title, spent, to_come, " to ".join(dict.fromkeys(ends)), total)
    tried = counted(estimate.tried, "question")
    heading = f"{estimate.run}: {tried} tried and kept, {estimate.remaining:,} to go"
    console().print(plain(heading), soft_wrap=True)
    console().print(table)
    for line in estimate.notes:
        note(f"note: {line}")


def print_sum(estimates: "list[RunEstimate]") -> None:
    """What is to come for all the runs of a sweep."""
    forecasts = [pair for estimate in estimates for pair in estimate.amounts.items()]
    sums = {name: sum(f.to_come for n, f in forecasts if n == name) for name, _ in forecasts}
    words = {"calls": "{} calls", "cost": "cost {}", "seconds": "time {}"}
    parts = [form.format(_amount(name, sums[name])) for name, form in words.items() if name in sums]
    console().print(plain(f"to come for all {len(estimates)} runs: {', '.join(parts)}"))
