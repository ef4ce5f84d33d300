"""URLs that carry secrets. A query string or a password is sent to its server, and goes nowhere else."""

import re
from base64 import b64encode
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, unquote, urlsplit

_PASSWORD = re.compile(r"(?<=://)[^/\s:]*:[^/\s]*@|(?<=http://)[^/\s]*@|(?<=https://)[^/\s]*@", re.IGNORECASE)
# Outside the web a lone question mark is a glob, so only one that begins `key=value` is a query.
_QUERY = re.compile(r"(https?://[^?#]*)[?#].*|(://[^?]*)\?[\w.-]+=.*", re.IGNORECASE | re.DOTALL)


def is_web(location: object) -> bool:
    return str(location).lower().startswith(("http://", "https://"))


def redact(location: object) -> str:
    """Return a path or URL without its query string, user name and password, to be shown or stored."""
    return _QUERY.sub(r"\1\2", _PASSWORD.sub("", str(location)))


def redact_message(message: object) -> str:
    """Redact each URL in a library's error message."""
    return re.sub(r"\w+://[^\s\"]+", lambda url: redact(url[0]), str(message))


@dataclass(frozen=True)
class RestoreSecrets:
    """An aiohttp middleware that gives a request for the redacted URL its query string and password back."""

    url: str

    async def __call__(self, request: Any, send: Any) -> Any:
        from yarl import URL

        public, parts = URL(redact(self.url)), urlsplit(self.url)
        if request.url == public:  # and not an address that it redirects to
            if parts.query:  # a signature may cover its very spelling
                query = quote(parts.query, safe="%/:?@!$&'()*+,;=[]")
                request.url = URL(f"{public}?{query}", encoded=True)
            if parts.username is not None:
                login = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
                request.headers["Authorization"] = f"Basic {b64encode(login.encode()).decode()}"
        return await send(request)
