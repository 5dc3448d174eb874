"""The explorer's addresses. None of them takes a path, so no file is served as such."""

import secrets
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from flask import Flask, Response, abort, request
from waitress.server import create_server
from werkzeug.exceptions import HTTPException

from parcella.core.errors import InputError
from parcella.explorer.actions import perform
from parcella.explorer.further_layers import further_layer
from parcella.explorer.guards import check_request, with_headers
from parcella.explorer.presenter import Presenter
from parcella.explorer.selections import drawn_rows
from parcella.explorer.work import Origin
from parcella.explorer.workbench import ConflictError, Workbench

LOOPBACK = "127.0.0.1"
MOST_BYTES, MOST_ZOOM, THREADS = 4_000_000, 20, 8


@contextmanager
def listening(file: Path, origin: Origin, port: int) -> Iterator[tuple[Any, str]]:
    """A server that is ready to `run`, and its address with the token. The port 0 is any."""
    bench, token = Workbench(file, origin), secrets.token_urlsafe(24)
    with closing(Presenter(bench.state)) as presenter:
        app = application(bench, presenter, token)
        options = {"threads": THREADS, "max_request_body_size": MOST_BYTES}
        try:
            server: Any = create_server(app, host=LOOPBACK, port=port, **options)
        except OSError as error:
            raise InputError(f"Port {port}: {error.strerror}. Choose another --port.") from error
        with closing(server):
            yield server, f"http://{LOOPBACK}:{server.effective_port}/?token={token}"
        with bench.lock:  # a save that is under way ends first
            pass


def application(bench: Workbench, presenter: Presenter, token: str) -> Flask:
    app, layout = Flask(__name__, static_folder=None), presenter.layout
    app.before_request(partial(check_request, token))
    app.after_request(with_headers)
    app.register_error_handler(HTTPException, lambda e: _refusal(e.description, e.code))
    app.register_error_handler(InputError, lambda error: _refusal(str(error), 400))
    app.register_error_handler(ConflictError, lambda error: _refusal(str(error), 409))

    @app.get("/")
    def page() -> str:
        return presenter.page(bench.state)

    @app.get("/result")
    def result() -> dict[str, Any]:
        return presenter.at_once(bench.state)

    @app.get("/tables")
    def tables() -> dict[str, Any]:
        return presenter.with_tables(bench.state)

    @app.get("/factors")
    def factors() -> dict[str, str]:
        return presenter.genes.factors.result()

    @app.get("/gene/<int:column>")
    def gene(column: int) -> dict[str, Any]:
        return presenter.genes.bundle(column) if column < bench.state.adata.n_vars else abort(404)

    @app.get("/layer")
    def layer() -> dict[str, Any]:
        group, name = request.args["group"], request.args["name"]
        return further_layer(bench.state.stored, group, name, layout.rows)

    @app.get("/spot/<int:index>")
    def spot(index: int) -> list[str]:
        return [layout.names[layout.rows[index]]] if index < len(layout.rows) else abort(404)

    @app.get(f"/tile/<int:section>/<int(max={MOST_ZOOM}):zoom>/<int:column>/<int:row>")
    def tile(section: int, zoom: int, column: int, row: int) -> Response:
        if section not in presenter.tiles.images or max(column, row) >= 2**zoom:
            abort(404)
        return Response(presenter.tiles.jpeg(section, zoom, column, row), mimetype="image/jpeg")

    @app.post("/region")
    def region() -> dict[str, str]:
        return {"html": presenter.region(bench.state, drawn_rows(layout, _asked()))}

    @app.post("/edit")
    def edit() -> dict[str, Any]:
        remark = perform(bench, layout, _asked())
        return presenter.at_once(bench.state) | {"remark": remark}

    @app.post("/save")
    def save() -> dict[str, Any]:
        presenter.genes.factors.exception()  # waits, since the index reads the file to be replaced
        command = bench.save(_asked().get("revision", -1))
        return presenter.at_once(bench.state) | {"command": command}

    return app


def _asked() -> dict[str, Any]:
    return asked if isinstance(asked := request.get_json(), dict) else abort(400)


def _refusal(sentence: str, status: int) -> Response:
    return Response(sentence, status, mimetype="text/plain")
