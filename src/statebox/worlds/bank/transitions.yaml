  accounts.status:
    open: [closed]
  cards.status:
    active: [frozen, fraud_hold, blocked]
    frozen: [active, blocked]
    fraud_hold: [active, blocked]
  transactions.status:
    pending: [posted]
    posted: [disputed, waived]
  standing_orders.status:
    active: [stopped]
  deposits.status:
    held: [paid_out]
  loans.status:
    current: [in_arrears, repaid]
    in_arrears: [current, repaid]
