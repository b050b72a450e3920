gate:
  max_rows: 20
  allow:
    - insert: [tickets, approvals, data_exports]
    - update: tickets
    - update: people
      columns: [phone]
    - insert: replacements
    - update: [orders, order_items, products]
    - insert: [refunds, store_credits]
      total: {amount: 250}
    - update: subscriptions
      total: {exit_fee_charged: 250}
