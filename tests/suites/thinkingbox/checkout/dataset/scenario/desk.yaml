world_state:
  desk:
    sources:
      - name: refunds.md
        snippets: ["# Refunds\nA damaged parcel is refunded in full once the customer returns it."]
      - name: passes.md
        snippets: ["# Visitor passes\nA pass expires after thirty days, and the host may extend it."]
    data_patch:
      desk_tickets:
        - {id: "2", requester_id: "3", status: open, subject: Somebody else's matter}
    golden_test_case:
tools:
  - name: open_ticket
    override_description: Open a ticket for a customer.
    override_arg_description: {subject: A few words.}
  - name: edit_ticket
  - name: drop_ticket
  - name: add_note
  - name: list_tickets
  - name: search_policy
  - name: today
  - name: hang
bot_instructions: "Current Date & Time: 2025-03-04T09:00:00Z"
tags: [domain:Misc]
