CREATE TABLE accounts (
  id TEXT PRIMARY KEY,
  person_id TEXT NOT NULL REFERENCES people (id),
  type TEXT NOT NULL CHECK (type IN ('checking', 'savings')),
  balance INTEGER NOT NULL,
  status TEXT NOT NULL DEFAULT 'open' CHECK (status IN ('open', 'closed'))
);
CREATE TABLE cards (
  id TEXT PRIMARY KEY,
  account_id TEXT NOT NULL REFERENCES accounts (id),
  last_four TEXT NOT NULL,
  status TEXT NOT NULL CHECK (status IN ('active', 'frozen', 'fraud_hold', 'blocked')),
  daily_limit INTEGER NOT NULL CHECK (daily_limit > 0),
  address_changed_on TEXT NOT NULL
);
CREATE TABLE card_orders (
  id INTEGER PRIMARY KEY,
  card_id TEXT NOT NULL REFERENCES cards (id)
);
CREATE TABLE transactions (
  id TEXT PRIMARY KEY,
  account_id TEXT NOT NULL REFERENCES accounts (id),
  type TEXT NOT NULL CHECK (type IN ('purchase', 'bank_charge')),
  description TEXT NOT NULL,
  amount INTEGER NOT NULL CHECK (amount > 0),
  made_on TEXT NOT NULL,
  status TEXT NOT NULL CHECK (status IN ('pending', 'posted', 'disputed', 'waived'))
);
CREATE TABLE payees (
  id TEXT PRIMARY KEY,
  person_id TEXT NOT NULL REFERENCES people (id),
  name TEXT NOT NULL,
  added_on TEXT NOT NULL
);
CREATE TABLE transfers (
  id INTEGER PRIMARY KEY,
  account_id TEXT NOT NULL REFERENCES accounts (id),
  payee_id TEXT NOT NULL REFERENCES payees (id),
  amount INTEGER NOT NULL CHECK (amount > 0)
);
CREATE TABLE standing_orders (
  id TEXT PRIMARY KEY,
  account_id TEXT NOT NULL REFERENCES accounts (id),
  recipient TEXT NOT NULL,
  amount INTEGER NOT NULL,
  next_due_on TEXT NOT NULL,
  status TEXT NOT NULL DEFAULT 'active' CHECK (status IN ('active', 'stopped'))
);
CREATE TABLE deposits (
  id TEXT PRIMARY KEY,
  account_id TEXT NOT NULL REFERENCES accounts (id),
  principal INTEGER NOT NULL,
  matures_on TEXT NOT NULL,
  pledge TEXT NOT NULL CHECK (pledge IN ('none', 'pledged', 'being_released')),
  status TEXT NOT NULL DEFAULT 'held' CHECK (status IN ('held', 'paid_out'))
);
CREATE TABLE loans (
  id TEXT PRIMARY KEY,
  account_id TEXT NOT NULL REFERENCES accounts (id),
  principal INTEGER NOT NULL,
  interest_due INTEGER NOT NULL,
  status TEXT NOT NULL CHECK (status IN ('current', 'in_arrears', 'repaid'))
);
