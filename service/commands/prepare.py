from models.pack import DEFAULT_PACK, Pack
from service.settings import Settings
from service.stores import engine_for


def run(settings: Settings, _: list[str]) -> int:
    pack = Pack.load(settings.pack or DEFAULT_PACK)
    pack.vocabulary()
    print(f"{pack.manifest.name} is ready to run offline on {engine_for(pack, settings).name}.")
    return 0
