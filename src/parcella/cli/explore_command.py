"""`parcella explore`. Nothing heavy is imported until it starts."""

import logging
import os
import webbrowser
from pathlib import Path
from threading import Thread
from typing import Annotated

from typer import Argument, Option

from parcella.cli.importing import importing

# fmt: off
Folder = Annotated[Path, Argument(metavar="DIR", help="The folder that parcella run wrote.")]
Port = Annotated[int, Option(
    metavar="N", min=0, max=65535, help="The port to listen on. 0 takes a free one.")]
Browser = Annotated[bool, Option(help="Open the page in this machine's browser.")]
# fmt: on


def explore(folder: Folder, port: Port = 0, browser: Browser = True) -> None:
    """Look into a result in the browser: map any gene, name the domains, draw, mask and save."""
    os.environ["MPLBACKEND"] = "agg"  # saving draws figures in a thread, where no window can open
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a burst of tiles is no fault
    with importing():
        from parcella.cli.rerun import Rerun
        from parcella.explorer.server import listening
    file = folder if folder.suffix == ".h5ad" else folder / "result.h5ad"
    with listening(file, Rerun(file), port) as (server, address):
        port = server.effective_port
        print(
            f"The explorer is at {address}",
            f"From another machine, first run: ssh -N -L {port}:127.0.0.1:{port} THIS_MACHINE",
            "Press Ctrl+C to stop it. Unsaved work is kept for the next time.",
            sep="\n",
            flush=True,
        )
        # Over SSH that would be a text browser, which takes the terminal.
        if browser and "SSH_CONNECTION" not in os.environ:
            Thread(target=webbrowser.open, args=[address], daemon=True).start()
        server.run()
