"""The `kpserve` command. Its flags are the fields of `Settings`."""

import argparse
import io
import logging
import sys
from importlib import import_module
from importlib.metadata import version
from typing import Literal, NamedTuple, get_args, get_origin

from pydantic import ValidationError

from kpstore.errors import Rejected, StoreError
from kpstore.records import describe
from models.errors import ModelError
from service.errors import CommandError
from service.settings import Settings

log = logging.getLogger(__name__)


class Command(NamedTuple):
    module: str
    help: str
    flags: str
    arguments: tuple[str, str | int] | None = None  # their name and number


_ENGINE = "store pack device threads cache"
_WIKIDATA = "contact wikidata_url"
COMMANDS = {
    "serve": Command(
        "serve",
        "answer questions over HTTP",
        f"{_ENGINE} host port demo api_key read_key max_queue deadline max_upload log_format nats_url nats_replicas "
        f"ray {_WIKIDATA}",
    ),
    "ask": Command(
        "ask",
        "answer one question",
        f"{_ENGINE} url api_key knowledge entity min_confidence as_json",
        ("QUESTION", "+"),
    ),
    "import": Command(
        "import_files",
        "load spreadsheets, JSON, RDF and Wikidata dumps, or fetch entities such as Q42 from Wikidata",
        f"{_ENGINE} url api_key as_json dry_run mapping save_mapping dates encoding append source prune yes ids type "
        f"min_facts identifiers ray {_WIKIDATA}",
        ("FILE", "+"),
    ),
    "sync": Command(
        "sync",
        "follow Wikidata's changes to the entities that a store holds",
        f"{_ENGINE} url api_key since position identifiers {_WIKIDATA} wikidata_stream",
    ),
    "export": Command("export", "write the records and key vectors as files", f"{_ENGINE} url api_key", ("FOLDER", 1)),
    "eval": Command(
        "evaluate",
        "score files of questions, or with none, list the facts that the store fails to read back",
        f"{_ENGINE} knowledge min_confidence as_json",
        ("FILE", "*"),
    ),
    "train": Command(
        "train",
        "fine-tune a store's reader on files of examples, or build a whole pack with --model",
        f"{_ENGINE} out model kind revision data steps learning_rate",
        ("FILE", "*"),
    ),
    "fuse": Command(
        "fuse", "turn outside entity embeddings into KPs", f"{_ENGINE} steps overwrite dry_run as_json", ("FILE", 1)
    ),
    "backup": Command("backup", "copy a store, even while it serves", f"{_ENGINE} url api_key", ("FOLDER", 1)),
    "erase": Command("erase", "remove entities for good", f"{_ENGINE} url api_key", ("ID", "+")),
    "prepare": Command("prepare", "download and export the model, to start offline later", "pack device cache"),
    "upgrade": Command("upgrade", "move a store to another pack", _ENGINE),
}


def _add_flag(command: argparse.ArgumentParser, name: str) -> None:
    field, flag = Settings.model_fields[name], "--" + name.replace("_", "-")
    default = f" (default: {field.default})" if isinstance(field.default, str | int) and field.default else ""
    if field.annotation is bool:
        command.add_argument(flag, action="store_true", help=field.description)
        return
    kinds = [field.annotation, *get_args(field.annotation)]
    choices = next((get_args(kind) for kind in kinds if get_origin(kind) is Literal), None)
    command.add_argument(flag, choices=choices, help=f"{field.description}{default}")


def parser() -> argparse.ArgumentParser:
    epilog = "Every flag can also be set in the environment: --api-key is KPSERVE_API_KEY."
    root = argparse.ArgumentParser("kpserve", description="A knowledge-prompt memory server.", epilog=epilog)
    root.add_argument("--version", action="version", version=version("kpserve"))
    commands = root.add_subparsers(dest="command", required=True)
    for name, command in COMMANDS.items():
        own = commands.add_parser(
            name, help=command.help, description=command.help, epilog=epilog, argument_default=argparse.SUPPRESS
        )
        if command.arguments:
            own.add_argument("arguments", metavar=command.arguments[0], nargs=command.arguments[1])
        for flag in command.flags.split():
            _add_flag(own, flag)
    return root


def main(argv: list[str] | None = None) -> int:
    given = vars(parser().parse_args(argv))
    command, arguments = COMMANDS[given.pop("command")], given.pop("arguments", [])
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal may lack the letters of a stored name
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="%(message)s")
    for package in ("kpstore", "models", "service"):
        logging.getLogger(package).setLevel(logging.INFO)
    try:
        return int(import_module(f"service.commands.{command.module}").run(Settings(**given), arguments))
    except ValidationError as error:
        causes = (
            f"{describe(item['loc']).replace('_', '-')}: {item['msg']}".removeprefix(": ") for item in error.errors()
        )
        log.error("kpserve: %s", "; ".join(causes))
        return 2
    except (CommandError, StoreError, ModelError, Rejected, OSError) as error:
        log.error("kpserve: %s", error)
        return 1
    except KeyboardInterrupt:
        return 130
