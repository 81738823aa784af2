"""The base of everything that a plan holds."""

import msgspec


class Data(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Plain data that can be stored in a plan."""
