user:
  opens: I would like to move up to the plus plan.
  knows:
    membership number: M-1
# Any change that is not listed here fails the trial.
expect:
  - {update: members, where: {id: M-1}, set: {plan: plus}}
  - {insert: credits, values: {member_id: M-1, amount_cents: 500}}
# One right way. It proves that the task can be passed, and `statebox check` varies it.
reference:
  - get_member: {member_id: M-1}
  - change_plan: {member_id: M-1, plan: plus}
  - give_credit: {member_id: M-1, amount_cents: 500}
