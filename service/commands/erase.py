from urllib.parse import quote

from pydantic import TypeAdapter

from kpstore.changes import Delete
from kpstore.records import Id
from service.client import call, with_running_server
from service.memory import Memory
from service.settings import Settings
from service.stores import require_store


def run(settings: Settings, arguments: list[str]) -> int:
    ids, settings = TypeAdapter(list[Id]).validate_python(arguments), with_running_server(settings)
    if settings.url:
        for entity in ids:
            call(settings, "DELETE", f"/kp/{quote(entity, safe='')}", params={"erase": True})
    else:
        require_store(settings.store)
        with Memory(settings) as memory:
            memory.wait_until_ready()
            memory.writes.submit([Delete(entity, erase=True) for entity in ids]).result()
    print(f"Erased, and barred from imports: {', '.join(ids)}. Earlier backups are not changed.")
    return 0
