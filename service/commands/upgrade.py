from tqdm import tqdm

from service.settings import Settings
from service.stores import upgrade


def run(settings: Settings, _: list[str]) -> int:
    with tqdm(desc="redrafting", unit=" rows", leave=False, delay=1) as bar:

        def show(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        pack = upgrade(settings, show)
    print(f"{settings.store} now uses {pack.manifest.name} ({pack.id}).")
    return 0
