  logins.status:
    active: [locked, security_hold]
    locked: [active]
    security_hold: [active]
  laptops.status:
    spare: [in_use]
    in_use: [retired]
  expenses.status:
    submitted: [paid]
  enrolments.status:
    booked: [cancelled]
