"""Scripted models whose scores are known. Every request counts 100 tokens in and 10 out."""

import json
import re

STAGES = ("recognise", "understand", "manage", "connect")
_GOALS = dict(zip(("Name what", "Show that", "Ease the", "Close warmly"), STAGES, strict=True))


def quoted(request):
    return json.loads(request["messages"][-1]["content"])


def orders(request):
    return request["messages"][0]["content"]


def is_scoring(request):
    return "tools" not in request and "reply" in quoted(request)


def stage_of(request):
    return next((stage for goal, stage in _GOALS.items() if f"Goal: {goal}" in orders(request)), "reply")


def attempt_of(text):
    found = re.search(r"attempt (\d+)", text)
    return int(found[1]) if found else 1


def scripted(score):
    """Writes "STAGE attempt N", and scores it `score(request, N)`. Text from `score` is sent as it is."""

    def answer(request):
        record = quoted(request)
        if "reply" not in record:
            return (
                f"{stage_of(request)} attempt {attempt_of(record['draft']) + 1 if 'draft' in record else 1}"
            )
        given = score(request, attempt_of(record["reply"]))
        if not isinstance(given, int | float):
            return given
        return json.dumps({"score": given, "feedback": f"advice from {request['model']}"})

    return answer


def complaints_file(folder, *lines):
    path = folder / "complaints.txt"
    path.write_text("\n".join(lines or ("It is broken.", "包裹又没到。")), encoding="utf-8")
    return path
