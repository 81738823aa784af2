"""How a request to an agent goes wrong."""

from wfc_runtime.agents.profiles.brief import Json


class AgentError(Exception):
    """The agent answered with an error, fell silent or died."""

    def __init__(self, message: str, code: int | None = None, data: object = None) -> None:
        super().__init__(message)
        self.code = code  # None if it gave no answer.
        self.data: Json = data if isinstance(data, dict) else {}
