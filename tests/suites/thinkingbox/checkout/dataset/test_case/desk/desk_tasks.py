from thinkingbox.common import Judge, TestContext

"""!
scenario: desk
"""


def check_state(x):
    effects = x.effects["desk"]
    assert effects["result_db_hash"] == effects["golden_db_hash"], f"differs in {effects['diff']}"


def two_tickets(x: TestContext, judge: Judge):
    """!
    query: My lamp and my kettle are broken.
    user_context: You are customer 3.
    init:
      desk:
        golden_test_case:
          tool_interactions:
            - {tool: open_ticket, parameters: {requester_id: "3", subject: Lamp, tags: [a, b]}}
            - {tool: open_ticket, parameters: {requester_id: "4", subject: Kettle}}
            - {tool: add_note, parameters: {ticket_id: "3"}}
    """
    check_state(x)


def extend_pass(x: TestContext, judge: Judge):
    """!
    query: Please extend my pass.
    init:
      desk:
        data_patch:
          desk_tickets:
            - {id: "1", requester_id: "9", status: open, subject: Pass}
        golden_test_case:
          tool_interactions:
            - {tool: edit_ticket, parameters: {id: "404", changes: {}}}
            - {tool: edit_ticket, parameters: {id: "1", changes: {expires: "2025-04-03T09:00:00Z"}}}
        rubrics_yesno: ["Is it polite?", "Is it short?"]
    """
    check_state(x)
    for question in x.effects["desk"].get("rubrics_yesno", []):
        assert judge.text_yesno(x.response, question), question


def counts_rows(x: TestContext, judge: Judge):
    """!
    query: Open a ticket.
    """
    effects = x.effects["desk"]
    before, after = (len(effects[state]["desk_tickets"]) for state in ("initial_db_state", "result_db_state"))
    assert after == before + 1
