complaint:
  train: &train
    - Please help with my parcel.
    - I have a problem with my order.
    - Can you check my order?
    - Hello, my delivery needs a look.
    - Something is off with a parcel, please help.
    - Hello. Can you help with a delivery problem?
    - My order needs a check, please.
    - I need help.
  test:
    - Hello, I have a problem with a delivery.
    - Can you please look at my parcel?
    - Something is off with my order.
drill:
  train: *train
