CREATE TABLE policies (
  id TEXT PRIMARY KEY,
  person_id TEXT NOT NULL REFERENCES people (id),
  status TEXT NOT NULL CHECK (status IN ('active', 'lapsed', 'cancelled')),
  cover TEXT NOT NULL CHECK (cover IN ('collision', 'full')),
  deductible INTEGER NOT NULL CHECK (deductible IN (250, 500, 750, 1000)),
  monthly_premium INTEGER NOT NULL CHECK (monthly_premium > 0),
  months_prepaid INTEGER NOT NULL,
  months_owed INTEGER NOT NULL DEFAULT 0,
  lapsed_on TEXT
);
CREATE TABLE vehicles (
  id TEXT PRIMARY KEY,
  policy_id TEXT NOT NULL REFERENCES policies (id),
  model TEXT NOT NULL,
  plate TEXT NOT NULL,
  status TEXT NOT NULL DEFAULT 'insured' CHECK (status IN ('insured', 'removed'))
);
CREATE TABLE licences (
  id TEXT PRIMARY KEY,
  holder TEXT NOT NULL,
  age INTEGER NOT NULL,
  penalty_points INTEGER NOT NULL,
  status TEXT NOT NULL CHECK (status IN ('valid', 'suspended'))
);
CREATE TABLE drivers (
  id INTEGER PRIMARY KEY,
  policy_id TEXT NOT NULL REFERENCES policies (id),
  licence_id TEXT NOT NULL REFERENCES licences (id),
  UNIQUE (policy_id, licence_id)
);
CREATE TABLE garages (
  id TEXT PRIMARY KEY,
  name TEXT NOT NULL,
  town TEXT NOT NULL,
  network TEXT NOT NULL CHECK (network IN ('approved', 'outside'))
);
CREATE TABLE claims (
  id TEXT PRIMARY KEY DEFAULT ('C-' || (10000 + abs(random() % 90000))),
  policy_id TEXT NOT NULL REFERENCES policies (id),
  kind TEXT NOT NULL CHECK (kind IN ('collision', 'theft', 'hail')),
  happened_on TEXT NOT NULL,
  status TEXT NOT NULL DEFAULT 'filed' CHECK (status IN ('filed', 'assessed', 'rejected', 'paid')),
  estimate INTEGER,
  police_report TEXT,
  garage_id TEXT REFERENCES garages (id),
  days_in_garage INTEGER
);
CREATE TABLE payouts (
  id INTEGER PRIMARY KEY,
  claim_id TEXT NOT NULL REFERENCES claims (id),
  purpose TEXT NOT NULL CHECK (purpose IN ('loss', 'hire_car')),
  amount INTEGER NOT NULL CHECK (amount > 0)
);
CREATE TABLE billing (
  id INTEGER PRIMARY KEY,
  policy_id TEXT NOT NULL REFERENCES policies (id),
  kind TEXT NOT NULL CHECK (kind IN ('charge', 'refund')),
  amount INTEGER NOT NULL CHECK (amount > 0)
);
CREATE TABLE tows (
  id INTEGER PRIMARY KEY,
  policy_id TEXT NOT NULL REFERENCES policies (id),
  miles INTEGER NOT NULL CHECK (miles > 0),
  sent_on TEXT NOT NULL DEFAULT CURRENT_DATE
);
