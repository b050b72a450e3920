CREATE TABLE staff (
  id INTEGER PRIMARY KEY,
  person_id TEXT NOT NULL UNIQUE REFERENCES people (id),
  office TEXT NOT NULL,
  leave_days_left INTEGER NOT NULL,
  security_training_on TEXT NOT NULL
);
CREATE TABLE logins (
  id TEXT PRIMARY KEY,
  person_id TEXT NOT NULL REFERENCES people (id),
  system TEXT NOT NULL,
  status TEXT NOT NULL CHECK (status IN ('active', 'locked', 'security_hold', 'disabled'))
);
CREATE TABLE projects (
  id TEXT PRIMARY KEY,
  name TEXT NOT NULL,
  secrecy TEXT NOT NULL CHECK (secrecy IN ('normal', 'restricted'))
);
CREATE TABLE assignments (
  id INTEGER PRIMARY KEY,
  person_id TEXT NOT NULL REFERENCES people (id),
  project_id TEXT NOT NULL REFERENCES projects (id),
  role TEXT NOT NULL CHECK (role IN ('member', 'reviewer')),
  ends_on TEXT NOT NULL
);
CREATE TABLE access_grants (
  id INTEGER PRIMARY KEY,
  person_id TEXT NOT NULL REFERENCES people (id),
  project_id TEXT NOT NULL REFERENCES projects (id),
  level TEXT NOT NULL CHECK (level IN ('read', 'edit', 'admin'))
);
CREATE TABLE laptops (
  id TEXT PRIMARY KEY,
  person_id TEXT REFERENCES people (id),
  office TEXT NOT NULL,
  age_months INTEGER NOT NULL,
  status TEXT NOT NULL CHECK (status IN ('spare', 'in_use', 'retired'))
);
CREATE TABLE software (
  id TEXT PRIMARY KEY,
  name TEXT NOT NULL,
  yearly_cost INTEGER NOT NULL,
  seats_free INTEGER NOT NULL CHECK (seats_free >= 0),
  review TEXT NOT NULL CHECK (review IN ('cleared', 'banned'))
);
CREATE TABLE licences (
  id INTEGER PRIMARY KEY,
  person_id TEXT NOT NULL REFERENCES people (id),
  software_id TEXT NOT NULL REFERENCES software (id)
);
CREATE TABLE expenses (
  id TEXT PRIMARY KEY,
  person_id TEXT NOT NULL REFERENCES people (id),
  type TEXT NOT NULL CHECK (type IN ('meals', 'hotel')),
  days INTEGER NOT NULL,
  claimed INTEGER NOT NULL,
  spent_on TEXT NOT NULL,
  receipt TEXT,
  status TEXT NOT NULL DEFAULT 'submitted' CHECK (status IN ('submitted', 'paid')),
  paid INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE leave (
  id INTEGER PRIMARY KEY,
  person_id TEXT NOT NULL REFERENCES people (id),
  first_day TEXT NOT NULL,
  last_day TEXT NOT NULL,
  working_days INTEGER NOT NULL CHECK (working_days > 0)
);
CREATE TABLE enrolments (
  id TEXT PRIMARY KEY,
  person_id TEXT NOT NULL REFERENCES people (id),
  course TEXT NOT NULL,
  type TEXT NOT NULL CHECK (type IN ('optional', 'mandatory')),
  price INTEGER NOT NULL,
  starts_on TEXT NOT NULL,
  status TEXT NOT NULL DEFAULT 'booked' CHECK (status IN ('booked', 'cancelled')),
  fee_charged INTEGER NOT NULL DEFAULT 0 CHECK (fee_charged >= 0)
);
CREATE TABLE timesheets (
  id TEXT PRIMARY KEY,
  person_id TEXT NOT NULL REFERENCES people (id),
  week_of TEXT NOT NULL,
  hours INTEGER NOT NULL CHECK (hours >= 0),
  hourly_rate INTEGER NOT NULL,
  status TEXT NOT NULL CHECK (status IN ('open', 'invoiced'))
);
CREATE TABLE rooms (
  id TEXT PRIMARY KEY,
  office TEXT NOT NULL,
  seats INTEGER NOT NULL
);
CREATE TABLE room_bookings (
  id INTEGER PRIMARY KEY,
  room_id TEXT NOT NULL REFERENCES rooms (id),
  person_id TEXT NOT NULL REFERENCES people (id),
  day TEXT NOT NULL,
  UNIQUE (room_id, day)
);
