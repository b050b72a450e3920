gate:
  max_rows: 20
  allow:
    - insert: [tickets, approvals, data_exports]
    - update: tickets
    - update: people
      columns: [phone]
    - insert: [access_grants, licences, leave, room_bookings]
    - update: [logins, software, laptops, staff, timesheets]
    - update: expenses
      total: {paid: 250}
    - update: enrolments
      total: {fee_charged: 250}
