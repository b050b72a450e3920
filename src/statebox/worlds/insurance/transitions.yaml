  policies.status:
    active: [lapsed, cancelled]
    lapsed: [active]
  claims.status:
    filed: [assessed, rejected]
    assessed: [paid]
  vehicles.status:
    insured: [removed]
