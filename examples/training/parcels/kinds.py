"""The customer gives the order number only when asked, and only a look-up shows what happened."""

from typing import Literal

from statebox import Case, kind

State = Literal["unsent", "lost", "broken", "wrong", "stale", "late"]
POLICY = {
    "unsent": "cancel",
    "lost": "resend",
    "broken": "resend",
    "wrong": "refund",
    "stale": "refund",
    "late": "credit",
}
MISTAKES = {"cancel": "cancel", "resend": "refund", "refund": "credit", "credit": "resend"}


@kind
def complaint(case: Case, state: State) -> None:
    play_out(case, state, POLICY[state])


@kind
def drill(case: Case, state: State) -> None:
    """For the warm-up. A coin picks a sent parcel's remedy, so only the reward can teach the policy."""
    coins = {other: case.pick([right, MISTAKES[right]]) for other, right in POLICY.items()}
    play_out(case, state, coins[state])


def play_out(case: Case, state: str, remedy: str) -> None:
    # One digit, since a model this small needs far longer to learn to copy two.
    order = {other: str(case.number(1, 9)) for other in POLICY}[state]
    case.add("orders", id=order, state=state)
    case.add("orders", id=str(case.number(100, 999)), state="late")
    case.user(case.wording(), knows={"order number": order})
    case.say("What is the order number?")
    case.call("look", order=order)
    case.call("settle", order=order, remedy=remedy)
    case.say(f"It was {state}. That is settled.", mentions=[state])
