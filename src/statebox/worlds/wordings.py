"""Reading wordings.yaml: how customers put each kind of request, by split and language."""

from pathlib import Path
from typing import cast

from statebox.tasks.nodes import Node, read_yaml
from statebox.worlds.settings import LANGUAGES, SPLITS, Language, Split

Wordings = dict[Split, dict[Language, list[str]]]


def read_wordings(path: Path) -> dict[str, Wordings]:
    kinds = {}
    homes: dict[str, str] = {}
    for name, node in read_yaml(path).pairs("this file"):
        splits = node.fields(f"the wordings of {name.value}", SPLITS)
        if "unseen" in splits and len(splits) > 1:
            raise name.error(f"{name.value} is held out under `unseen`. Give it no other split.")
        wordings = {split: _by_language(part, split, homes) for split, part in splits.items()}
        kinds[name.text("a kind's name")] = cast(Wordings, wordings)
    return kinds


def _by_language(node: Node, split: str, homes: dict[str, str]) -> dict[str, list[str]]:
    languages = node.fields(f"`{split}`", LANGUAGES) if isinstance(node.value, dict) else {"en": node}
    wordings: dict[str, list[str]] = {}
    for language, entries in languages.items():
        for entry in entries.one_or_more():
            text = entry.text("a wording").strip()
            if text.partition(":")[0] in LANGUAGES:
                raise entry.error(
                    "this language is read as part of a wording. Put a plain space after its colon."
                )
            if (home := homes.setdefault(text.casefold(), split)) != split:
                raise entry.error(f"`{home}` has this wording too, and splits must share none. Reword one.")
            wordings.setdefault(language, []).append(text)
    return wordings
