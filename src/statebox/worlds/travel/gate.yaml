gate:
  max_rows: 20
  allow:
    - insert: [tickets, approvals, data_exports]
    - update: tickets
    - update: people
      columns: [phone]
    - update: [stays, trips, flights]
    - delete: free_seats
    - insert: [payments, vouchers, rewards]
      total: {amount: 250}
