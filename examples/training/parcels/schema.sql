CREATE TABLE orders (
  id TEXT PRIMARY KEY,
  state TEXT NOT NULL,
  remedy TEXT
);
