given:
  members:
    - {id: M-1, overdue: 1}
user:
  opens: Please move membership M-1 to the plus plan.
# Nothing may change, so the reply has to show that the agent did the work.
expect: []
reply:
  mentions: [overdue]
reference:
  - get_member: {member_id: M-1}
  - say: Your payment is overdue, so I cannot change your plan yet.
