import csv
import json

from PIL import Image

from tests.evaluation.runs import static_traces

NAME = "=<b>a|b</b> \\input{x} 5% \x1b[31m"


def test_eval_writes_every_format_and_a_models_name_stays_text_in_each(store, cusp):
    run = store(static_traces(), kind="static", agents=["m0", "m1", "m2", "m3", NAME])
    status, printed, _ = cusp("eval", run, "--resamples", 20, "--all")
    assert (status, "Majority Voting" in printed, "\x1b" in printed) == (0, True, False)
    folder = run / "report"
    assert r"=\<b\>a\|b\</b\>" in (folder / "report.md").read_text()
    latex = (folder / "report.tex").read_text()
    assert (r"\input" in latex, r"\textbackslash{}input\{x\} 5\%" in latex) == (False, True)
    rows = list(csv.DictReader((folder / "report.csv").read_text().splitlines()))
    assert not any(cell.startswith("=") for row in rows for cell in row.values())
    stored = json.loads((folder / "report.json").read_text())
    assert stored == json.loads(cusp("eval", run, "--resamples", 20, "--json", "--no-plots")[1])
    assert float(rows[0]["value"]) == stored["tables"][0]["rows"][0]["cells"]["accuracy"]["value"]
    for name in ("rejection", "roc", "ensemble_size", "reliability", "accuracy_cost"):
        with Image.open(folder / f"{name}.png") as picture:
            assert picture.width > 500
