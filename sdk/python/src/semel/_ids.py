"""The ids of intents."""

import hashlib
from urllib.parse import quote
from uuid import UUID

_MAX_LENGTH = 190  # Semel takes 200 characters, and a guard may add a number

Key = str | int | UUID


def intent_id(action: str, *keys: Key) -> str:
    """Name a business action, as in `refund:1042`. Different parts give different ids."""
    parts = (action, *keys)
    # The text of any other object may hold its address, which a rerun would not repeat.
    if not keys or not all(isinstance(part, Key) and str(part).strip() for part in parts):
        raise ValueError("an id needs a key that is a str, an int or a UUID, and is not blank")
    name = ":".join(quote(str(part), safe="@").replace("~", "%7E") for part in parts)
    if len(name) <= _MAX_LENGTH:
        return name
    digest = hashlib.sha256(name.encode()).hexdigest()
    return f"{name[: _MAX_LENGTH - len(digest) - 1]}={digest}"
