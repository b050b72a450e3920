-- Money is in whole dollars, and dates are YYYY-MM-DD.
CREATE TABLE people (
  id TEXT PRIMARY KEY,
  name TEXT NOT NULL,
  email TEXT NOT NULL UNIQUE,
  birth_date TEXT NOT NULL,
  phone TEXT NOT NULL,
  tier TEXT NOT NULL DEFAULT 'standard' CHECK (tier IN ('standard', 'premier')),
  standing TEXT NOT NULL DEFAULT 'good' CHECK (standing IN ('good', 'flagged'))
);
CREATE TABLE tickets (
  id INTEGER PRIMARY KEY,
  person_id TEXT NOT NULL REFERENCES people (id),
  record_id TEXT NOT NULL,
  status TEXT NOT NULL CHECK (status IN ('solved', 'declined', 'on_hold', 'escalated', 'withdrawn')),
  reason TEXT NOT NULL
);
CREATE TABLE approvals (
  id INTEGER PRIMARY KEY,
  person_id TEXT NOT NULL REFERENCES people (id),
  record_id TEXT NOT NULL,
  amount INTEGER NOT NULL CHECK (amount >= 0),
  status TEXT NOT NULL DEFAULT 'pending' CHECK (status IN ('pending', 'approved', 'denied'))
);
CREATE TABLE data_exports (
  id INTEGER PRIMARY KEY,
  person_id TEXT NOT NULL REFERENCES people (id),
  send_to TEXT NOT NULL,
  sent_on TEXT NOT NULL DEFAULT CURRENT_DATE
);
