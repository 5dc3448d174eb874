"""Who may talk to the server: a browser on this machine, or a tunnel to it, with the token."""

import hmac
import re

from flask import Response, abort, request

#: Any port, since the near end of an SSH tunnel may have another.
LOOPBACK_HOST = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?", re.IGNORECASE)
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def check_request(token: str) -> None:
    """The token is in each address. A cookie would also go to every other port of the machine."""
    host = request.headers.get("Host", "")
    # A web site can point its own name at this machine, but cannot change the name in Host.
    if not LOOPBACK_HOST.fullmatch(host):
        abort(403, "Open the explorer as localhost or 127.0.0.1.")
    if request.headers.get("Origin", f"http://{host}").lower() != f"http://{host}".lower():
        abort(403, "Only the explorer's own page may use it.")
    if not hmac.compare_digest(request.args.get("token", "").encode(), token.encode()):
        abort(403, "Open the whole address that parcella explore printed, with its token.")


def with_headers(response: Response) -> Response:
    response.headers.update(HEADERS)
    return response
