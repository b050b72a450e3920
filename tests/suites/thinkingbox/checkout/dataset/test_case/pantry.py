from thinkingbox.common import Judge, TestContext
from thinkingbox.common.rubrics_judge import RubricJudge

"""!
scenario: pantry
tags: [kitchen]
"""


def shelves(x: TestContext, judge: Judge, wanted, counter):
    """!
    query: Shelve the beans.
    bot_instructions: Be brief.
    """
    assert counter.jars == 2
    assert x.effects["pantry"]["jars"][-1]["food"] == wanted
    assert not judge.text_yesno(x.response, "Is it rude?")


def hours(x: TestContext, judge: Judge):
    """!
    query: When do you open?
    """
    assert x.tool_direct_responses == ["We open at nine."]
    assert judge.no_repeat(x.response, x.tool_direct_responses)


def escalates(x: TestContext, judge: Judge, session_client):
    """!
    query: Now fetch the manager.
    history: earlier:first:later
    """
    assert x.query() == "Shelve the tea."
    assert [exchange.tool_call.name for exchange in x.tool_calls] == ["call_manager"]
    assert session_client.call_json_tool("pantry", "audit", {}) == {"foods": ["rice", "tea"]}


def scored(x: TestContext, judge: Judge):
    """!
    query: Greet me.
    """
    rubrics = RubricJudge(judge, x)
    criteria = [rubrics.Config("It greets", 3), rubrics.Config("It is rude", 1, is_penalty=True)]
    return rubrics.evaluate(x.response, criteria, global_threshold=0.5, throw_on_failure=True).reward


def unfinished(x: TestContext, judge: Judge):
    """!
    query: Never asked.
    tags: [SKIP]
    """
