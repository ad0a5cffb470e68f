import gc
import logging
import signal
import socket
import sys
from pathlib import Path

import uvicorn

from kpstore.importing import ImportFile, ImportReport
from service.errors import CommandError
from service.http.app import create_app
from service.memory import Memory
from service.settings import Settings

log = logging.getLogger(__name__)
DEMO = Path(__file__).parent.parent / "demo.jsonl"
DRAIN_SECONDS = 20


def _bind(host: str, port: int) -> socket.socket:
    try:
        listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, proto=socket.IPPROTO_TCP)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((host, port))
    except OSError as error:
        raise CommandError(f"Cannot listen on {host} port {port}: {error.strerror}. See --host and --port.") from error
    return listener


def run(settings: Settings, _: list[str]) -> int:
    # uvicorn raises the signal again once it has drained; the store then closes in order.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with Memory(settings) as memory, _bind(settings.host, settings.port) as listener:
        if settings.demo and memory.info().store.sequence == 0:
            memory.import_files([ImportFile(DEMO.name, DEMO)], ImportReport())
        memory.warm_up()
        config = uvicorn.Config(
            create_app(memory, settings),
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            timeout_graceful_shutdown=DRAIN_SECONDS,
        )
        gc.freeze()
        listener.listen(config.backlog)
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        count, engine = memory.info().store.entities, memory.reader.engine.name
        log.info("Serving %d entities on http://%s:%d (%s)", count, host, listener.getsockname()[1], engine)
        uvicorn.Server(config).run([listener])
    return 0
