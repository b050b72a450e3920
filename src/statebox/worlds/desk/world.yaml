database: schema.sql
tools: tools.py
rules: rules.py
policy: policy.md
now: 2026-03-02T09:00:00Z
transitions:
  tickets.status:
    on_hold: [solved, declined, escalated, withdrawn]
    escalated: [solved, declined, on_hold, withdrawn]
  approvals.status:
    pending: [approved, denied]
