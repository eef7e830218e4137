"""Open the app in a browser. It serves this computer alone."""

import argparse
import importlib.util
import sys
import threading
from collections.abc import Awaitable, Callable, MutableMapping
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import urlsplit

import ulam
from ulam.options import whole_number

Asgi: TypeAlias = Callable[[MutableMapping[str, Any], Any, Any], Awaitable[None]]

HOSTS = ["127.0.0.1", "localhost"]
MOST_UPLOAD_MB = 200
_EXTRA = ["streamlit", "xlsxwriter", "vl_convert"]

# These win over Streamlit's configuration files and environment variables.
SETTINGS = {
    "server.address": "127.0.0.1",
    "server.allowedHosts": HOSTS,
    "server.enableCORS": True,
    "server.enableXsrfProtection": True,
    "server.enableAgentApi": False,
    "server.maxUploadSize": MOST_UPLOAD_MB,
    "server.disconnectedSessionTTL": 1800,
    "server.fileWatcherType": "none",
    "server.showEmailPrompt": False,
    "browser.serverAddress": "127.0.0.1",
    "browser.gatherUsageStats": False,
    "client.showErrorDetails": "none",
    "client.showErrorLinks": False,
    "client.toolbarMode": "minimal",
    "runner.magicEnabled": False,
    "theme.base": "light",
    "theme.primaryColor": "#2a6fb0",
    "theme.baseFontSize": 15,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=int, help="by default 8501, or the next that is free")
    parser.add_argument("--no-browser", action="store_true", help="print the address, and do not open it")


def run(arguments: argparse.Namespace) -> None:
    if missing := [name for name in _EXTRA if importlib.util.find_spec(name) is None]:
        raise ulam.InputError(f'The app needs {", ".join(missing)}. Install its extra: pip install "ulam[app]"')
    import streamlit as st
    from starlette.middleware import Middleware

    settings = dict(SETTINGS)
    if arguments.port is not None:
        settings["server.port"] = whole_number("--port", arguments.port, 1, 65535)
    if arguments.no_browser:
        settings["server.headless"] = True
    sys.path.insert(0, str(folder()))
    threading.Thread(target=_import_ahead, daemon=True).start()
    st.App(folder() / "main.py", middleware=[Middleware(only_this_computer)]).run(config=settings)


def folder() -> Path:
    """Inside the package once it is installed, and beside it in a checkout."""
    package = Path(ulam.__file__).parent
    return package / "app" if (package / "app").is_dir() else package.parents[1] / "app"


def only_this_computer(app: Asgi) -> Asgi:
    """Refuses what other sites' pages ask for. Streamlit checks the Host of its WebSocket only."""

    async def guarded(scope: MutableMapping[str, Any], receive: Any, send: Any) -> None:
        from starlette.datastructures import Headers
        from starlette.responses import PlainTextResponse

        if scope["type"] != "lifespan":
            headers = Headers(scope=scope)
            host = headers.get("host", "")
            is_own_page = "origin" not in headers or urlsplit(headers["origin"]).netloc == host
            if host.partition(":")[0] not in HOSTS or not is_own_page:
                if scope["type"] == "websocket":
                    return await send({"type": "websocket.close"})  # type: ignore[no-any-return]
                return await PlainTextResponse("This app serves its own pages only.", 403)(scope, receive, send)
        return await app(scope, receive, send)

    return guarded


def _import_ahead() -> None:
    """While the browser opens, so that the first click does not wait for it."""
    for name in ("polars", "altair", "pandas", "pyarrow"):
        importlib.import_module(name)
    for package in (ulam, ulam.models):
        for name in set(package.__all__) - {"vegas"}:
            getattr(package, name)
    # Altair builds its tables of channels on first use.
    ulam.integrate("x", {"x": (0, 1)}, progress=False).plot("map").to_dict(validate=False)
