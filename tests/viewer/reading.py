"""Reading the page, and writing an evaluation's tables as the page should show them."""

from playwright.sync_api import expect

from cusp_agents.evaluation.formats import written

ROWS = ".questions tbody tr"


def tile(page, label):
    return page.locator(".tile").filter(has=page.get_by_text(label, exact=True)).locator("div")


def count_on(page, label):
    """The count on the filter of this name."""
    return page.locator(f".filters a[data-key='{label}'] small")


def cells_of(table):
    """Every cell of an evaluation's table as the terminal writes it, row by row."""
    return [
        text
        for row in table.rows
        for text in [row.label, *(written(row.cells.get(c.name), c.form) for c in table.columns)]
    ]


def expect_headlines(page, table, row, signal, accuracy="Accuracy"):
    """The tiles hold this row of an evaluation's table."""
    expect(tile(page, accuracy)).to_have_text(written(table[row, "accuracy"], "share"))
    expect(tile(page, f"AUROC of {signal}")).to_have_text(written(table[row, "auroc"], "score"))
    coverage = written(table[row, "coverage"], "share")
    expect(tile(page, "Answered at 10% risk, in hindsight")).to_have_text(coverage)


def field(page, label):
    named = page.locator(".field").filter(has=page.get_by_text(label, exact=True))
    return named.locator("> div")
