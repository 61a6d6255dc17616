"""What every record has in common."""

from pydantic import BaseModel, ConfigDict, field_validator

from cusp_agents.support.secrecy import scrubbed


class Record(BaseModel):
    """An immutable record that round-trips through JSON."""

    model_config = ConfigDict(frozen=True)

    @field_validator("error", check_fields=False)
    @classmethod
    def _without_secrets(cls, error: object) -> object:
        return scrubbed(error) if isinstance(error, str) else error
