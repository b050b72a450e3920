gate:
  max_rows: 20
  allow:
    - insert: [tickets, approvals, data_exports]
    - update: tickets
    - update: people
      columns: [phone]
    - insert: [claims, drivers, tows]
    - update: [claims, vehicles, policies]
    - insert: [payouts, billing]
      total: {amount: 250}
