CREATE TABLE rooms (
  id TEXT PRIMARY KEY,
  hotel TEXT NOT NULL,
  type TEXT NOT NULL,
  nightly_rate INTEGER NOT NULL,
  availability TEXT NOT NULL DEFAULT 'open' CHECK (availability IN ('open', 'sold_out'))
);
CREATE TABLE stays (
  id TEXT PRIMARY KEY,
  person_id TEXT NOT NULL REFERENCES people (id),
  room_id TEXT NOT NULL REFERENCES rooms (id),
  check_in TEXT NOT NULL,
  nights INTEGER NOT NULL CHECK (nights > 0),
  terms TEXT NOT NULL CHECK (terms IN ('refundable', 'prepaid')),
  status TEXT NOT NULL CHECK (status IN ('confirmed', 'cancelled', 'completed'))
);
CREATE TABLE flights (
  id TEXT PRIMARY KEY,
  origin TEXT NOT NULL,
  destination TEXT NOT NULL,
  departs_on TEXT NOT NULL,
  price INTEGER NOT NULL,
  seats_left INTEGER NOT NULL CHECK (seats_left >= 0),
  status TEXT NOT NULL CHECK (status IN ('scheduled', 'in_doubt', 'cancelled', 'landed')),
  delay_minutes INTEGER NOT NULL DEFAULT 0,
  delay_cause TEXT CHECK (delay_cause IN ('airline', 'weather', 'unknown'))
);
CREATE TABLE free_seats (
  id INTEGER PRIMARY KEY,
  flight_id TEXT NOT NULL REFERENCES flights (id),
  seat TEXT NOT NULL,
  position TEXT NOT NULL CHECK (position IN ('window', 'middle', 'aisle')),
  zone TEXT NOT NULL CHECK (zone IN ('main', 'exit_row'))
);
CREATE TABLE trips (
  id TEXT PRIMARY KEY,
  person_id TEXT NOT NULL REFERENCES people (id),
  flight_id TEXT NOT NULL REFERENCES flights (id),
  traveller TEXT NOT NULL,
  fare TEXT NOT NULL CHECK (fare IN ('basic', 'standard', 'flexible')),
  seat TEXT,
  bags INTEGER NOT NULL CHECK (bags >= 0),
  status TEXT NOT NULL DEFAULT 'confirmed' CHECK (status IN ('confirmed', 'cancelled'))
);
-- A booking is a stay or a trip.
CREATE TABLE payments (
  id INTEGER PRIMARY KEY,
  person_id TEXT NOT NULL REFERENCES people (id),
  booking_id TEXT NOT NULL,
  kind TEXT NOT NULL CHECK (kind IN ('charge', 'refund')),
  amount INTEGER NOT NULL CHECK (amount > 0)
);
CREATE TABLE vouchers (
  id INTEGER PRIMARY KEY,
  trip_id TEXT NOT NULL REFERENCES trips (id),
  amount INTEGER NOT NULL CHECK (amount > 0)
);
CREATE TABLE rewards (
  id INTEGER PRIMARY KEY,
  stay_id TEXT NOT NULL REFERENCES stays (id),
  amount INTEGER NOT NULL CHECK (amount > 0)
);
