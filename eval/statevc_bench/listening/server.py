"""The listeners' side of a test. Nothing sent here says which system made a clip."""

import dataclasses
import io
import logging
from typing import Any

from flask import Flask, Response, abort, make_response, redirect, request, send_file
from flask.typing import ResponseReturnValue

from statevc_bench.listening.study import Refused, Study

log = logging.getLogger("statevc")
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'self'; media-src blob:; img-src data:; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "no-referrer",  # the link is the listener's only secret
    "X-Content-Type-Options": "nosniff",
}


def _problem(kind: str, status: int) -> Response:
    """An answer that the page can tell from a proxy's. listen.js has the words for each kind."""
    return make_response({"problem": kind}, status)


def make_app(study: Study) -> Flask:
    app = Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = 1024

    def listener(token: str) -> int:
        if (found := study.listener(token)) is None:
            abort(_problem("link", 404))
        return found

    @app.errorhandler(404)
    def not_found(_: Exception) -> tuple[Response, int]:
        return app.send_static_file("unknown.html"), 404

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(HEADERS)
        return response

    @app.get("/t/<token>")
    @app.get("/t/<token>/")
    def page(token: str) -> ResponseReturnValue:
        if study.listener(token) is None:
            abort(404)
        if request.path.endswith("/"):
            return redirect(f"../{token}")  # relative, for a proxy may serve us under a prefix
        return app.send_static_file("listen.html")

    @app.get("/t/<token>/trial")
    def trial(token: str) -> dict[str, Any]:
        return dataclasses.asdict(study.current(listener(token)))

    @app.get("/t/<token>/<int:position>/<any(clip, reference):which>")
    def clip(token: str, position: int, which: str) -> Response:
        path = study.audio(listener(token), position, reference=which == "reference")
        if path is None:
            return _problem("moved", 404)
        try:
            content = path.read_bytes()
        except OSError as error:
            log.error("error: %s: %s. A listener is waiting for it.", path, error.strerror)
            return _problem("clip", 500)
        # From memory, so that no header carries the file's name or date.
        return send_file(io.BytesIO(content), mimetype="audio/wav", etag=False)

    @app.post("/t/<token>/<int(max=1000000):position>")
    def rate(token: str, position: int) -> tuple[dict[str, Any], int]:
        who, body = listener(token), request.get_json()
        score = body.get("score") if isinstance(body, dict) else None
        try:
            study.rate(who, position, score if type(score) is int else 0)
        except Refused as refusal:
            return {"problem": "refused", "error": str(refusal)}, 409
        return dataclasses.asdict(study.current(who)), 200

    return app
