gate:
  max_rows: 20
  allow:
    - insert: [tickets, approvals, data_exports]
    - update: tickets
    - update: people
      columns: [phone]
    - insert: [card_orders, transfers]
    - update: [cards, transactions, standing_orders, deposits, loans]
    - update: accounts
      total: {balance: 250}
