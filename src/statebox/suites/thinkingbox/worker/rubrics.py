"""Weighted yes/no criteria, for tests that use ThinkingBox's RubricJudge."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from math import prod
from types import SimpleNamespace
from typing import Any


@dataclass
class RubricConfig:
    criterion: str
    weight: float
    is_penalty: bool = False
    penalty_type: str = "deduction"


@dataclass
class _Evaluation:
    scores: list[SimpleNamespace]
    reward: float
    global_threshold: float

    @property
    def passed(self) -> bool:
        return self.reward >= self.global_threshold

    @property
    def message(self) -> str:
        return f"the rubrics earn {self.reward:.3f}, and {self.global_threshold:.3f} is needed"

    def assert_passed(self) -> float:
        if not self.passed:
            raise AssertionError(self.message)
        return self.reward


def _share(value: float) -> float:
    return min(1.0, max(0.0, float(value)))


def _weighted(scores: list[SimpleNamespace]) -> float:
    merits = [s for s in scores if not s.is_penalty]
    factors = [s for s in scores if s.is_penalty and s.penalty_type == "multiplicative"]
    deducted = sum(s.score for s in scores if s.is_penalty and s.penalty_type != "multiplicative")
    if not (possible := sum(s.weight for s in merits)):
        return 0.0
    earned = _share((sum(s.score for s in merits) - deducted) / possible)
    return earned * prod(1 - _share(s.score) for s in factors)


class RubricJudge:
    Config = RubricConfig

    def __init__(self, judge: Any, x: Any, reward_fn: Callable[[Any], float] | None = None, **_: Any) -> None:
        self._judge, self._x, self._reward = judge, x, reward_fn or _weighted

    def evaluate(
        self,
        response: str,
        rubrics: list[RubricConfig],
        *,
        global_threshold: float = 0.7,
        throw_on_failure: bool = False,
    ) -> _Evaluation:
        if not rubrics or not response.strip():
            raise ValueError("RubricJudge needs a response and at least one rubric")
        scores = []
        for rubric in rubrics:
            question = f"Is this true of the message? {rubric.criterion}"
            rating = int(self._judge.ask(question, not rubric.is_penalty, message=response))
            scores.append(SimpleNamespace(**asdict(rubric), rating=rating, score=rating * rubric.weight))
        evaluation = _Evaluation(scores, _share(self._reward(scores)), global_threshold)
        self._x.metadata["rubric_reward"] = evaluation.reward
        if throw_on_failure:
            evaluation.assert_passed()
        return evaluation
