"""Printing what a run holds, what it spent and reused, and what it is expected to take."""

import shlex
from collections import Counter, defaultdict
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from rich.table import Table

from cusp_agents.cli.output import console, note, plain, print_json
from cusp_agents.errors import CuspError, DataError
from cusp_agents.support.text import counted, listed

if TYPE_CHECKING:
    from cusp_agents.records import Trace, Usage
    from cusp_agents.runner.estimates import RunEstimate
    from cusp_agents.scenario import Scenario
    from cusp_agents.store import Run
    from cusp_agents.store.bills import Bill


def _amount(name: str, value: float) -> str:
    if name == "seconds":
        return str(timedelta(seconds=round(value)))
    if name == "cost":
        return f"{value:.6f} USD" if 0 < value < 0.001 else f"{value:,.4f} USD"
    return f"{value:,.0f}"


def _money(usage: "Usage", scenario: "Scenario | None", word: str = "cost") -> list[str]:
    """Say what `usage` cost. Where that is unknown, say so; of local models alone, say nothing."""
    from cusp_agents.scenario.prices import unpriced_models

    unpriced = unpriced_models(scenario.model_specs()) if scenario else []
    why = "no tokens were reported"
    if unpriced:
        why = f"no price for {listed(unpriced)}: set input_price and output_price"
    if usage.whole_cost is not None:
        return [f"{word} {_amount('cost', usage.whole_cost)}"]
    if usage.cost:
        return [f"{word} at least {_amount('cost', usage.cost)} ({why})"]
    is_charged = unpriced or (scenario and scenario.prices)
    return [f"{word} unknown ({why})"] if is_charged and usage.draws else []


def _in_words(amounts: "Usage", scenario: "Scenario | None", word: str = "cost") -> str:
    parts = [counted(amounts.draws, "draw")]
    if amounts.verdicts:
        parts.append(counted(amounts.verdicts, "verdict"))
    if amounts.input_tokens or amounts.output_tokens:
        cached = f" ({amounts.cached_tokens:,} cached)" if amounts.cached_tokens else ""
        parts.append(
            f"{amounts.input_tokens:,} tokens in{cached} and {amounts.output_tokens:,} out"
        )
    return ", ".join(parts + _money(amounts, scenario, word))


def print_bill(bill: "Bill", scenario: "Scenario | None") -> None:
    """Print what was paid for, and what the cache saved."""
    console().print(plain(f"spent:  {_in_words(bill.spent, scenario)}"), soft_wrap=True)
    console().print(plain(f"reused: {_in_words(bill.reused, scenario, 'worth')}"), soft_wrap=True)


def print_cost(trace: "Trace", scenario: "Scenario") -> None:
    """Print what one question took, unless its models are all local."""
    from cusp_agents.records import Usage

    usage = sum(trace.usage.values(), Usage())
    if _money(usage, scenario):
        console().print(plain(_in_words(usage, scenario)), soft_wrap=True)


def print_estimate(estimate: "RunEstimate", as_json: bool) -> None:
    """Print a table of what is spent and what is to come."""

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
    """Print what is to come for all the runs of a sweep."""
    forecasts = [pair for estimate in estimates for pair in estimate.amounts.items()]
    sums = {name: sum(f.to_come for n, f in forecasts if n == name) for name, _ in forecasts}
    words = {"calls": "{} calls", "cost": "cost {}", "seconds": "time {}"}
    parts = [form.format(_amount(name, sums[name])) for name, form in words.items() if name in sums]
    console().print(plain(f"to come for all {len(estimates)} runs: {', '.join(parts)}"))


def _totals(run: "Run") -> dict[str, Any]:
    """Count over the whole run, in one streaming pass."""
    from cusp_agents.viewer.wording import unanswered

    latest = {summary.id: summary.offset for summary in run.scan()}
    counts: Counter[str] = Counter()
    usage: dict[str, Counter[str]] = defaultdict(Counter)
    for summary in run.scan():
        if latest[summary.id] == summary.offset and (trace := run.read(summary)):
            counts.update(
                questions=1,
                labelled=int(summary.correct is not None),
                right=int(bool(summary.correct)),
                held_back=int(summary.action == "abstain"),
                failed=int(summary.error is not None),
                unstarted=int(summary.error is not None and not trace.usage),
                retryable=int(summary.retryable and bool(trace.usage)),
                unanswered=int(unanswered(trace) is not None),
                degraded=int(summary.degraded),
                unused_draws=summary.failed_draws,
            )
            for role, spent in trace.usage.items():
                usage[role].update(spent.model_dump(exclude_none=True))
    return {"run": str(run.path), **counts, "usage": usage}


def print_totals(run: "Run", as_json: bool) -> dict[str, Any]:
    """Print what a run holds and what it cost, and return the counts."""
    from cusp_agents.records import Usage
    from cusp_agents.store.bills import bill_of

    totals = _totals(run)
    bill = bill_of(run) if run.manifest.scenario.get("cache") and not run.manifest.replay else None
    questions = totals.get("questions", 0)
    if as_json:
        print_json(totals | (bill.as_dict() if bill else {}))
    elif questions:
        parts = [f"{counted(questions, 'question')} in {run.path}"]
        if totals["labelled"]:
            parts.append(f"{totals['right']:,} of {totals['labelled']:,} right")
        if totals["held_back"]:
            parts.append(f"{totals['held_back']:,} held back")
        if totals["failed"]:
            parts.append(f"{totals['failed']:,} failed")
        if totals["degraded"] > totals["failed"]:
            parts.append(f"{totals['degraded']:,} degraded")
        usage = sum((Usage(**role) for role in totals["usage"].values()), Usage())
        if usage.cached_tokens and not bill:
            parts.append(f"{usage.cached_tokens:,} of {usage.input_tokens:,} input tokens cached")
        parts += [] if bill else _money(usage, run.scenario)
        console().print(plain(", ".join(parts)), soft_wrap=True)
        if bill:
            print_bill(bill, run.scenario)
    return totals


def check_totals(run: "Run", totals: dict[str, Any]) -> None:
    """Fail if the run holds nothing but failures."""
    from cusp_agents.viewer.wording import unanswered

    questions = totals.get("questions", 0)
    if totals.get("retryable"):
        note(f"note: {counted(totals['retryable'], 'question')} had failed calls: --retry-failed")
    if questions and totals["failed"] == questions:
        kind = DataError if totals["unstarted"] == questions else CuspError
        raise kind(f"no question was finished: {next(run.scan()).error}")
    if questions and totals["unanswered"] == questions:
        raise CuspError(f"no question got a usable answer: {unanswered(next(iter(run)))}")


def report(run: "Run", as_json: bool) -> None:
    """Print what a run holds, and fail if that is nothing but failures."""
    check_totals(run, print_totals(run, as_json))
    place = shlex.quote(str(run.path))
    note(f"next: cusp view {place}, cusp show {place} or cusp eval {place}")
