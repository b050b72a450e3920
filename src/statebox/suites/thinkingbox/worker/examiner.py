"""Running a task's own test function.

A test asks its judge in the middle of ordinary code, and the judge is a model in another process. So the
test runs on guessed answers, and reports the guesses that it used. The caller has those questions answered
together and, where a guess was wrong, runs the test again.
"""

import __future__

import ast
import inspect
import traceback
from collections.abc import Callable
from contextlib import ExitStack
from importlib import import_module
from types import CodeType
from typing import Any

from statebox.suites.thinkingbox.worker.framework import Judge, Question

Examined = tuple[str, str, float, list[tuple[Question, bool]]]
"""The result, its reason, the reward, and the guesses that they rest on."""

_MOST_RUNS = 64
_LONGEST_REASON = 700


class Examiner:
    def __init__(self, shared: CodeType, case: dict[str, Any]) -> None:
        self._shared, self._case = shared, case
        tree = ast.increment_lineno(ast.parse(case["code"]), case["line"] - 1)
        self._own = compile(tree, shared.co_filename, "exec", __future__.annotations.compiler_flag)

    def _function(self) -> Callable[..., Any]:
        namespace: dict[str, Any] = {"__name__": "test_case", "print": lambda *_, **__: None}
        exec(self._shared, namespace)
        exec(self._own, namespace)
        function: Callable[..., Any] = namespace[self._case["function"]]
        return function

    def check(self) -> None:
        """Raise what would keep the test from running at all."""
        self._arguments(self._function(), {}, {"x": None, "judge": None}, None)

    def examine(self, context: Callable[[], Any], answers: dict[Question, bool]) -> Examined:
        """A run that passes, if any answers allow one. With no guesses, no answer could change the result."""
        waiting: list[list[bool]] = [[]]
        runs: list[Examined] = []
        while waiting and len(runs) < _MOST_RUNS:
            forced = waiting.pop()
            runs.append(run := self._run(context(), answers, forced))
            if run[0] == "pass":
                return run
            guesses = [answer for _, answer in run[3]]
            waiting += [[*guesses[:i], not guesses[i]] for i in range(len(forced), len(guesses))]
        is_settled = not waiting and len({run[0] for run in runs}) == 1
        return (*runs[0][:3], []) if is_settled else runs[0]

    def _run(self, x: Any, answers: dict[Question, bool], forced: list[bool]) -> Examined:
        guesses: dict[Question, bool] = {}

        def answer(question: Question, likely: bool) -> bool:
            if question in answers:
                return answers[question]
            return guesses.setdefault(
                question, forced[len(guesses)] if len(guesses) < len(forced) else likely
            )

        result, reason, reward = "pass", "", 0.0
        try:
            with ExitStack() as stack:
                test = self._function()
                given = {"x": x, "judge": Judge(answer)}
                returned = test(**{**self._arguments(test, {}, dict(given), stack), **given})
            reward = 1.0 if returned is None else float(returned)
        except Exception as error:
            result, reason = "fail" if isinstance(error, AssertionError) else "error", self._reason(error)
        return result, reason, reward, list(guesses.items())

    def _arguments(
        self,
        function: Any,
        given: dict[str, Any],
        made: dict[str, Any],
        stack: ExitStack | None,
        *within: str,
    ) -> dict[str, Any]:
        """A function's arguments, with the fixtures that it names. With no stack, none is built."""
        wanted = [
            name
            for name, parameter in inspect.signature(function).parameters.items()
            if name not in given
            and parameter.kind is parameter.POSITIONAL_OR_KEYWORD
            and (parameter.default is parameter.empty or not within)
        ]
        for name in wanted:
            if name in made:
                continue
            if name in within:
                raise ValueError(f"the fixture {name!r} needs itself")
            if name not in self._case["fixtures"]:
                raise ValueError(f"no conftest.yaml or scenario defines the fixture {name!r}")
            settings = dict(self._case["fixtures"][name])
            module, _, attribute = settings.pop("type").rpartition(".")
            factory = getattr(import_module(module), attribute)
            arguments = self._arguments(factory, settings, made, stack, *within, name)
            made[name] = factory(**arguments) if stack else None
            if stack and hasattr(made[name], "__enter__"):
                made[name] = stack.enter_context(made[name])
        return {**given, **{name: made[name] for name in wanted}}

    def _reason(self, error: Exception) -> str:
        file = self._shared.co_filename
        lines = [
            line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == file
        ]
        message = " ".join(str(error)[: 4 * _LONGEST_REASON].split())
        if not isinstance(error, AssertionError):
            message = f"{type(error).__name__}: {message}"
        elif not message and lines:
            own = dict(enumerate(self._case["code"].split("\n"), self._case["line"]))
            message = own.get(lines[-1], "an assertion failed").strip()
        place = f"{file}, line {lines[-1]}" if lines else file
        return f"{place}: {message}"[:_LONGEST_REASON]
