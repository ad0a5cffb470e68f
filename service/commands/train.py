from pathlib import Path

from huggingface_hub import model_info

from kpstore.errors import BadFile
from kpstore.tables import Side, key
from kpstore.view import View
from models.engines import torch_device
from models.engines.torch_engine import usable_device
from models.pack import Base, Pack
from models.training import recipe
from models.training.tuning import Lesson, tune_reader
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
        with memory.store.read() as view:
            lessons = [_lesson(memory, view, place, example) for place, example in examples]
        device = usable_device(torch_device(settings.device))
        return tune_reader(memory.pack, lessons, out, settings.steps, settings.learning_rate, device)


def _pinned(model: str, revision: str | None) -> Base:
    """A KP means nothing to other weights, so a pack never follows a branch."""
    if Path(model).is_dir():
        return Base(str(Path(model).resolve()))
    try:
        return Base(model, model_info(model, revision=revision).sha)
    except Exception as error:
        raise Base(model).unavailable(error) from error


def run(settings: Settings, paths: list[str]) -> int:
    if settings.out is None or bool(paths) == bool(settings.model):
        raise CommandError("Give --out, and either files of examples or --model with --data.")
    if settings.model is None:
        pack = _tune(settings, settings.out, paths)
    elif settings.data is None:
        raise CommandError("--model needs --data, the folder of training data. See docs/training.md.")
    else:
        steps, rate = settings.steps or recipe.STEPS, settings.learning_rate or recipe.LEARNING_RATE
        base, device = _pinned(settings.model, settings.revision), usable_device(torch_device(settings.device))
        pack = recipe.build_pack(settings.out, base, settings.data, steps, rate, device)
    print(f"Wrote {pack.path}. To use it: kpserve upgrade --store {settings.store} --pack {pack.path}")
    return 0
