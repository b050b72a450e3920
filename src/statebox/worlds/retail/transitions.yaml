  orders.status:
    paid: [packing, cancelled]
    packing: [shipped]
    shipped: [delivered]
  order_items.status:
    ordered: [returned, replaced]
  subscriptions.status:
    active: [ended]
