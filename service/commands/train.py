from pathlib import Path

from kpstore.errors import BadFile
from kpstore.tables import Side, key
from kpstore.view import View
from models.engines import torch_device
from models.engines.torch_engine import usable_device
from models.pack import DEFAULT_PACK, Base, Pack
from models.trained import recipe as trained
from models.training import recipe
from models.training.tuning import Lesson, tune_reader
from models.training.whole_pack import build_whole_pack
from service.errors import CommandError
from service.examples import Example, read_examples
from service.kinds.drafted import VALUES_READ
from service.memory import Memory
from service.scoring import plain, truth_of
from service.settings import Settings
from service.stores import require_store


def _lesson(memory: Memory, view: View, place: str, example: Example) -> Lesson:
    entity = example.entity or next((found.id for found in memory.link(example.question).entities), None)
    header = view.header(key(entity)) if entity else None
    if header is None or not (kp := view.kp(key(header.id), VALUES_READ)):
        raise BadFile(f"{place}: the store has no facts about {repr(entity) if entity else 'anything that it names'}.")
    if example.unanswerable:
        right = []
    elif example.relation:
        wanted = (Side.INCOMING if example.inverse else Side.OWN, key(example.relation))
        right = [at for at, group in enumerate(kp) if group[:2] == wanted]
    else:
        listed = truth_of(view, example).listed
        right = [at for at, g in enumerate(kp) if any(plain(e.answer) in listed for e in view.evidence(header, g))]
    if not right and not example.unanswerable:
        raise BadFile(f"{place}: {header.id!r} has no fact with this {'relation' if example.relation else 'answer'}.")
    own = {at: next(view.evidence(header, group), None) for at, group in enumerate(kp) if group.side is Side.OWN}
    relations = {at: fact.relation_label for at, fact in own.items() if fact and fact.relation_label}
    return Lesson(example.question, [group.drafts[0] for group in kp], right, header.label, relations)


def _tune(settings: Settings, out: Path, paths: list[str]) -> Pack:
    examples = read_examples(paths)
    require_store(settings.store)
    with Memory(settings) as memory:
        if memory.pack.trains:
            raise CommandError("Only a drafted pack's reader can be tuned on examples, and this store's is trained.")
        with memory.store.read() as view:
            lessons = [_lesson(memory, view, place, example) for place, example in examples]
        device = usable_device(torch_device(settings.device))
        return tune_reader(memory.pack, lessons, out, settings.steps, settings.learning_rate, device)


def _pinned(model: str, revision: str | None) -> Base:
    """A KP means nothing to other weights, so a pack never follows a branch."""
    if Path(model).is_dir():
        return Base(str(Path(model).resolve()))
    from huggingface_hub import model_info  # after `models`, which switches its telemetry off

    try:
        return Base(model, model_info(model, revision=revision).sha)
    except Exception as error:
        raise Base(model).unavailable(error) from error


def _build(settings: Settings, out: Path, data: Path) -> Pack:
    device = usable_device(torch_device(settings.device))
    if settings.kind == "trained":
        steps, rate = settings.steps or trained.STEPS, settings.learning_rate or trained.LEARNING_RATE
        return trained.build_trained_pack(out, Pack.load(settings.pack or DEFAULT_PACK), data, steps, rate, device)
    steps, rate = settings.steps or recipe.STEPS, settings.learning_rate or recipe.LEARNING_RATE
    return build_whole_pack(out, _pinned(settings.model or "", settings.revision), data, steps, rate, device)


def run(settings: Settings, paths: list[str]) -> int:
    if settings.out is None or [bool(paths), bool(settings.model), settings.kind == "trained"].count(True) != 1:
        raise CommandError(
            "Give --out, and one of: files of examples; --model with --data; or --kind trained with --data, "
            "which takes its model from --pack."
        )
    if paths:
        pack = _tune(settings, settings.out, paths)
    elif settings.data is None:
        raise CommandError("Building a pack needs --data, the folder of training data. See docs/training.md.")
    else:
        pack = _build(settings, settings.out, settings.data)
    print(f"Wrote {pack.path}. To use it: kpserve upgrade --store {settings.store} --pack {pack.path}")
    return 0
