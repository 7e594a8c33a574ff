"""Finding the executor, by the same rules as the CLI."""

import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from ._errors import SemelError


@dataclass(frozen=True)
class Address:
    url: str
    token: str = field(repr=False)


class Finder:
    """Looks at each request, so that a client may be made before its executor is started."""

    def __init__(self, url: str | None, token: str | None) -> None:
        self._url = url
        self._token = token
        self._folder = Path.cwd()
        self._dev: Address | None = None

    def find(self) -> Address:
        url = (self._url or os.environ.get("SEMEL_URL", "")).strip().rstrip("/")
        token = (self._token or os.environ.get("SEMEL_TOKEN", "")).strip()
        if not url or not token:
            self._dev = self._dev or _read_dev_file(self._folder)
            # Its token goes to its own URL, and to no other.
            if self._dev and url in ("", self._dev.url):
                url = self._dev.url
                token = token or self._dev.token
        if not url:
            raise _misconfigured("no executor is known here: start `semel dev`, or set SEMEL_URL")
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.netloc or re.search("[@?#]", url):
            raise _misconfigured("write the URL as http://HOST:8470, with no password or query")
        if not re.fullmatch("[!-~]+", token):
            raise _misconfigured("set SEMEL_TOKEN to a token, which is ASCII with no spaces")
        return Address(url, token)

    def refresh(self) -> None:
        """Follow a `semel dev` that has started again, with new tokens."""
        if self._dev:
            self._dev = _read_dev_file(self._folder) or self._dev


def _read_dev_file(start: Path) -> Address | None:
    # Only the nearest .semel counts: a project whose executor is down must not reach its parent's.
    candidates = (folder / ".semel" for folder in (start, *start.parents))
    nearest = next((folder for folder in candidates if folder.is_dir()), None)
    if nearest is None:
        return None
    path = nearest / "dev.json"
    try:
        if os.name == "posix" and path.stat().st_mode & 0o077:
            raise _misconfigured(f"{path} is open to other users: start `semel dev` again")
        found = json.loads(path.read_bytes())
        return Address(found["url"], found["agent_token"])
    except FileNotFoundError:
        return None
    except (OSError, ValueError, KeyError, TypeError):
        raise _misconfigured(f"{path} cannot be read: start `semel dev` again") from None


def _misconfigured(message: str) -> SemelError:
    return SemelError(message, "misconfigured")
