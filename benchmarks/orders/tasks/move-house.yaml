user:
  opens: Please send orders 1 to 7 to 9 Elm Road.
reference:
  - get_order: {order_id: 1}
  - set_address: {order_id: 1, address: 9 Elm Road}
  - get_order: {order_id: 2}
  - set_address: {order_id: 2, address: 9 Elm Road}
  - get_order: {order_id: 3}
  - set_address: {order_id: 3, address: 9 Elm Road}
  - get_order: {order_id: 4}
  - set_address: {order_id: 4, address: 9 Elm Road}
  - get_order: {order_id: 5}
  - set_address: {order_id: 5, address: 9 Elm Road}
  - get_order: {order_id: 6}
  - set_address: {order_id: 6, address: 9 Elm Road}
  - get_order: {order_id: 7}
  - set_address: {order_id: 7, address: 9 Elm Road}
