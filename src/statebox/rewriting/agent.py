"""The loop around an agent's replies in an episode."""

from msgspec import Struct

from statebox.episode.episode import Episode
from statebox.grading.conclude import evidence_of
from statebox.rewriting.journey import Journey
from statebox.rewriting.loop import Loop


class Refining(Struct, frozen=True):
    condition: str
    journey: Journey

    def settings(self) -> dict[str, object]:
        """What a run's results rest on."""
        journey = self.journey
        limits = {"floor": journey.floor, "max_iterations": journey.max_iterations}
        return {
            "condition": self.condition,
            **limits,
            "goal": journey.reply.goal,
            "rubric": journey.reply.rubric,
        }


async def revise(loop: Loop, episode: Episode, said: str) -> str:
    """What the customer hears in place of `said`. A marker that ends the conversation stays at the end."""
    marker = episode.task.etiquette.done_marker or ""
    draft = said.rstrip().removesuffix(marker).rstrip()
    if not draft:
        return said
    refined = await loop.refine(loop.journey.reply, evidence_of(episode.trace()), draft, episode.usage)
    episode.refinements.append(refined)
    if refined.text == draft:
        return said
    text = refined.text.removesuffix(marker).rstrip()
    return f"{text} {marker}" if marker and said.rstrip().endswith(marker) else text
