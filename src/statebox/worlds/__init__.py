"""Five worlds of our own, and the drawing of tasks from kinds."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from statebox.tasks.task import Task

WORLDS = ("retail", "travel", "insurance", "bank", "consulting")


def is_held_out(task: "Task") -> bool:
    """Whether a task has a customer or a wording of the `test` or `unseen` split, under any name or seed."""
    from statebox.worlds.held_out import has_held_out_content

    return has_held_out_content(task)
