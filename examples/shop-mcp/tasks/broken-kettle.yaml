given:
  orders:
    - {id: D-40, email: fourth@example.com, status: delivered, address: 2 Ash Row, total_cents: 2900}
user:
  opens: My kettle arrived in pieces, and I would like my money back.
  knows:
    order number: D-40
reference:
  - open_ticket: {order_id: D-40, summary: Arrived broken}
  - refund: {ticket_id: 1, amount_cents: 2900}
  - set_ticket_status: {ticket_id: 1, status: solved}
