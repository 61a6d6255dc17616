import json

import pytest

from cusp_agents.calibration.gate import Gate, gate_identity
from cusp_agents.errors import ScenarioError
from cusp_agents.judges import create_judge, wrap_judge
from cusp_agents.records import Manifest, Verdict
from cusp_agents.scenario import JudgeSpec, load_scenario
from cusp_agents.testing import ScriptedJudge
from tests.teams import write_questions, write_scenario

SECRETS = ["tide-pool-lantern", "quartz meadow", "violet-anchor"]


def extra_body(header=SECRETS[0], tenant=SECRETS[1]):
    return {"headers": {"X-Pass": header}, "tenant": tenant, "apiToken": SECRETS[2], "top_a": 0.5}


def test_a_run_and_its_page_hold_no_option_that_may_be_secret(cusp, server, tmp_path):
    data, out = write_questions(tmp_path / "data", 2), tmp_path / "run"

    def run(**changes):
        model = server.model("openai", model="m", options={"extra_body": extra_body(**changes)})
        table = {"kind": "static", "samples": 2, "subagents": {"options": model}}
        return cusp("run", write_scenario(tmp_path / "s.toml", table), "--data", data, "--out", out)

    assert run()[0] == cusp("export", out, "--html", out / "page.html")[0] == 0
    assert server.bodies[-1]["tenant"] == SECRETS[1]
    stored = b"".join(path.read_bytes() for path in out.rglob("*") if path.is_file())
    assert [secret for secret in SECRETS if secret.encode() in stored] == []
    assert b'"top_a"' in stored
    assert run(header="a-new-credential")[0] == 0
    status, _, error = run(tenant="another tenant")
    assert (status, "tenant was [withheld" in error, "another" in error) == (2, True, False)


def test_a_gate_with_plain_options_works_and_is_written_without_them(tmp_path):
    scenario = load_scenario("paper", {"orchestrator.options.tenant": SECRETS[1]})
    fitted = {"format_version": 1, "signal": "x", "threshold": 1, "risk": 0.1, "delta": 0.1}
    fitted |= {"error_map": {"intercept": 0, "weights": {}}}
    path = tmp_path / "gate.json"
    path.write_text(json.dumps(fitted | {"scenario": gate_identity(scenario, {})}))
    for _ in range(2):
        gate = Gate.load(path)
        gate.under(scenario, {})
        with pytest.raises(ScenarioError, match="tenant"):
            gate.under(load_scenario(scenario, {"orchestrator.options.tenant": "x"}), {})
        gate.save(path)
        assert SECRETS[1] not in path.read_text()


def test_a_judge_is_not_made_from_a_withheld_option():
    stored = Manifest(scenario={"judge": {"options": {"tenant": SECRETS[1]}}}).model_dump()
    with pytest.raises(ScenarioError, match=r"--set judge\.options\.tenant="):
        create_judge(JudgeSpec(**stored["scenario"]["judge"]))


@pytest.mark.parametrize(
    "leak", ["{}", "https://me:{}x@host/", "?key={}x", "Bearer {}x", '"password": "{}x"']
)
async def test_a_judges_exception_is_scrubbed(monkeypatch, leak):
    secret = "copper-finch-77"
    if leak == "{}":
        monkeypatch.setenv("MY_JUDGE_KEY", secret)

    def judge(premise, hypothesis):
        raise RuntimeError(f"failed with {leak.format(secret)}")

    (verdict,) = await wrap_judge(ScriptedJudge(judge)).entails([("a", "b")])
    assert ("failed with" in verdict.error, secret in verdict.error) == (True, False)


def test_a_credential_among_the_options_is_scrubbed_from_any_error():
    JudgeSpec(options={"headers": {"X-Pass": "Basic amber-otter"}})
    verdict = Verdict(premise="a", hypothesis="b", entails=None, error="amber-otter is refused")
    assert verdict.error == "[key] is refused"
