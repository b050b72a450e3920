import json

from statebox.episode.play import play_steps
from statebox.models.chat import Message
from statebox.tasks.task import Call, Say


class ScriptedJudge:
    """Says no to questions that hold one of these words, and yes to the rest."""

    def __init__(self, *denied):
        self.denied, self.requests = denied, []

    async def complete(self, messages, usage, tools=(), parallel_calls=None):
        self.requests.append(request := json.loads(messages[-1].content))
        answers = ["no" if any(word in q for word in self.denied) else "yes" for q in request["questions"]]
        return Message("assistant", json.dumps({"answers": answers}))


def call(name, /, **arguments):
    return Call(name, arguments)


async def played(suite, name, *steps, **options):
    task = next(task for id, task in suite.tasks.items() if id.endswith(f":{name}"))
    return await play_steps(suite, task, [Say(s) if isinstance(s, str) else s for s in steps], **options)


def results(trial):
    return [json.loads(message.content) for message in trial.messages if message.role == "tool"]


def verdicts(trial):
    return trial.official, trial.verdict, [finding.kind for finding in trial.findings]
