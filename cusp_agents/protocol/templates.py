"""Which prompts each role of a scenario uses."""

from cusp_agents.scenario import Scenario
from cusp_agents.scenario.prompts import Prompt, Prompts
from cusp_agents.scenario.specs import Profile


def _templates(scenario: Scenario, table: str) -> list[str]:
    """The templates that a role may be sent. A graph of the user's own may send any."""
    plan, unknown = scenario.plan, scenario.graph is not None
    instructed = unknown or any(each.asks == "instruction" for each in plan.rounds)
    answering = any(each.asks == "question" or each.classes == "options" for each in plan.rounds)
    seeking = any(each.asks == "evidence" for each in plan.rounds)
    used = {
        "captioner": {"caption": True},
        "orchestrator": {"instruction": instructed, "answer": unknown or plan.answer_by != "pool"},
        "subagents": {
            "evidence": instructed or seeking,
            "clue": seeking,
            "static": unknown or answering,
            "object": bool(plan.output_schema),
            "field": bool(plan.output_schema),
            "seen": unknown or any(each.sees for each in plan.rounds),
            "read": any(spec.reads for spec in scenario.subagents.values()),
        },
        "judge": {"judge": True, "group": scenario.judge.groups_at_once},
        "gate": {"static": True},
    }
    return [name for name, is_used in used[table.partition(".")[0]].items() if is_used]


class RolePrompts:
    """Each role's templates: those of its own profile, or else of the scenario's.

    Attributes:
        hashes: The SHA-256 of each template in use. Another profile's have its name before theirs.
    """

    def __init__(self, scenario: Scenario) -> None:
        roles = {f"subagents.{name}": spec for name, spec in scenario.subagents.items()}
        profiles: dict[str, Profile] = {
            table: getattr(spec, "profile", None) or scenario.profile
            for table, spec in {**roles, **scenario.model_specs()}.items()
        }
        loaded = {p: Prompts(scenario.prompts, p) for p in {scenario.profile, *profiles.values()}}
        self._usual = loaded[scenario.profile]
        self._by_table = {table: loaded[profile] for table, profile in profiles.items()}
        self.hashes = {
            file if profile == scenario.profile else f"{profile}/{file}": digest
            for table, profile in profiles.items()
            for name in _templates(scenario, table)
            for file, digest in loaded[profile].hashes_of(name).items()
        }

    def of(self, table: str) -> Prompts:
        """The templates of one role, by the name of its table."""
        return self._by_table.get(table, self._usual)

    def render(self, name: str, **values: object) -> Prompt:
        """Fill a template of the scenario's profile."""
        return self._usual.render(name, **values)
