"""What each page shows, as data for its template."""

from collections.abc import Mapping
from typing import Any

Query = Mapping[str, str]
Context = dict[str, Any]
