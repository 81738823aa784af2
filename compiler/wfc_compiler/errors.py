"""The one exception that reaches users."""


class Refusal(Exception):
    """A request that was turned down before it changed anything. The text names the cause and the way out."""
