import gc
import logging
import signal
import socket
import sys
import threading
from contextlib import suppress
from pathlib import Path

import uvicorn

from kpstore.errors import StoreError
from kpstore.folder import ADDRESS_FILE
from kpstore.importing import ImportFile, ImportReport
from service.errors import CommandError
from service.http.app import create_app
from service.importer import import_files
from service.logs import JsonLines
from service.memory import Memory
from service.settings import Settings

log = logging.getLogger(__name__)
DEMO = Path(__file__).parent.parent / "demo.jsonl"
DRAIN_SECONDS = 20
SWITCH_SECONDS = 0.0005  # a question takes the interpreter back from an import dozens of times
_LOOPBACK_OF = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def _bind(host: str, port: int) -> socket.socket:
    try:
        listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, proto=socket.IPPROTO_TCP)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((host, port))
    except OSError as error:
        raise CommandError(f"Cannot listen on {host} port {port}: {error.strerror}. See --host and --port.") from error
    return listener


def _url(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _configure_logs(settings: Settings) -> None:
    as_json = settings.log_format == "json" or (settings.log_format == "auto" and not sys.stderr.isatty())
    if as_json:
        logging.getLogger().handlers[0].setFormatter(JsonLines())
    logging.getLogger("service.requests").disabled = not as_json


def _fill_with_demo(memory: Memory) -> None:
    memory.wait_until_ready()
    if memory.position == 0:
        import_files(memory, [ImportFile(DEMO.name, DEMO)], ImportReport())


def _fill_when_caught_up(memory: Memory) -> None:
    with suppress(StoreError):  # the server reports it
        _fill_with_demo(memory)


def run(settings: Settings, _: list[str]) -> int:
    _configure_logs(settings)
    # uvicorn raises the signal again once it has drained; the store then closes in order.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with Memory(settings) as memory, _bind(settings.host, settings.port) as listener:
        memory.warm_up()
        if settings.demo and memory.cluster:
            threading.Thread(target=_fill_when_caught_up, args=[memory], daemon=True).start()
        elif settings.demo:
            _fill_with_demo(memory)
        app, port = create_app(memory, settings), listener.getsockname()[1]
        server = uvicorn.Server(
            uvicorn.Config(
                app, log_config=None, access_log=False, proxy_headers=False, timeout_graceful_shutdown=DRAIN_SECONDS
            )
        )
        if memory.cluster:
            memory.cluster.refusal.add_done_callback(lambda _: setattr(server, "should_exit", True))
        gc.freeze()
        sys.setswitchinterval(SWITCH_SECONDS)
        listener.listen(server.config.backlog)
        with suppress(OSError):  # a full disk must not stop reads
            (settings.store / ADDRESS_FILE).write_text(_url(_LOOPBACK_OF.get(settings.host, settings.host), port))
        count, engine = memory.store_info().entities, memory.reader.engine.name
        log.info("Serving %d entities on %s (%s)", count, _url(settings.host, port), engine)
        server.run([listener])
        if memory.cluster and memory.cluster.refusal.done():
            memory.cluster.refusal.result()
    return 0
