  stays.status:
    confirmed: [cancelled, completed]
  trips.status:
    confirmed: [cancelled]
