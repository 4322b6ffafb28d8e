"""Posting JSON to an address."""

import http.client
import json
import urllib.request
from collections.abc import Mapping
from typing import Any

_TIMEOUT_SECONDS = 10


class _Reposting(urllib.request.HTTPRedirectHandler):
    """Posts again after a redirect, where urllib would send a GET with no body and report success."""

    def redirect_request(self, req: urllib.request.Request, *answer: Any) -> urllib.request.Request | None:
        address = answer[-1]
        is_as_safe = address.startswith("https:") or address.startswith(f"{req.type}:")
        return urllib.request.Request(address, req.data, req.headers) if is_as_safe else None


def post(url: str, body: Mapping[str, str]) -> str | None:
    """The status code or the kind of error, if it failed. An error's text can hold the address, and so its secret."""
    try:
        request = urllib.request.Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
        urllib.request.build_opener(_Reposting).open(request, timeout=_TIMEOUT_SECONDS).close()
    except (OSError, ValueError, http.client.HTTPException) as error:
        return str(getattr(error, "code", type(error).__name__))
    return None
