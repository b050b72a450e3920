"""The example shop, as it is or with files changed."""

import shutil
from pathlib import Path
from textwrap import dedent

SHOP = Path(__file__).parent.parent / "examples" / "shop"


def shop_with(folder, task=None, **additions):
    """A copy whose only task, if given, is `task`. Keywords add text to world, tools or schema."""
    copy = Path(shutil.copytree(SHOP, folder / "shop"))
    if task:
        shutil.rmtree(copy / "tasks")
        (copy / "tasks").mkdir()
        (copy / "tasks" / "it.yaml").write_text("user: {opens: Help.}\n" + dedent(task))
    for stem, text in additions.items():
        path = next(copy.glob(f"{stem}.*"), copy / f"{stem}.py")
        with path.open("a") as file:
            file.write("\n" + dedent(text))
    return copy
