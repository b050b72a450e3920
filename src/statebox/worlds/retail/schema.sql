CREATE TABLE products (
  id TEXT PRIMARY KEY,
  name TEXT NOT NULL,
  colour TEXT NOT NULL,
  category TEXT NOT NULL CHECK (category IN ('home', 'electronics', 'clearance')),
  current_price INTEGER NOT NULL,
  stock INTEGER NOT NULL CHECK (stock >= 0)
);
CREATE TABLE orders (
  id TEXT PRIMARY KEY,
  person_id TEXT NOT NULL REFERENCES people (id),
  status TEXT NOT NULL CHECK (status IN ('paid', 'packing', 'shipped', 'delivered', 'cancelled')),
  address TEXT NOT NULL,
  shipping INTEGER NOT NULL,
  placed_on TEXT NOT NULL,
  due_on TEXT NOT NULL,
  delivered_on TEXT
);
CREATE TABLE order_items (
  id TEXT PRIMARY KEY,
  order_id TEXT NOT NULL REFERENCES orders (id),
  product_id TEXT NOT NULL REFERENCES products (id),
  unit_price INTEGER NOT NULL,
  quantity INTEGER NOT NULL CHECK (quantity > 0),
  status TEXT NOT NULL DEFAULT 'ordered' CHECK (status IN ('ordered', 'returned', 'replaced')),
  damage_photo TEXT
);
CREATE TABLE payments (
  id INTEGER PRIMARY KEY,
  order_id TEXT NOT NULL REFERENCES orders (id),
  amount INTEGER NOT NULL,
  status TEXT NOT NULL CHECK (status IN ('captured', 'authorised', 'voided'))
);
CREATE TABLE carrier_exceptions (
  id INTEGER PRIMARY KEY,
  order_id TEXT NOT NULL REFERENCES orders (id),
  cause TEXT NOT NULL,
  status TEXT NOT NULL CHECK (status IN ('open', 'closed'))
);
CREATE TABLE refunds (
  id INTEGER PRIMARY KEY,
  order_id TEXT NOT NULL REFERENCES orders (id),
  amount INTEGER NOT NULL CHECK (amount > 0)
);
CREATE TABLE store_credits (
  id INTEGER PRIMARY KEY,
  order_id TEXT NOT NULL REFERENCES orders (id),
  amount INTEGER NOT NULL CHECK (amount > 0)
);
CREATE TABLE replacements (
  id INTEGER PRIMARY KEY,
  item_id TEXT NOT NULL REFERENCES order_items (id),
  product_id TEXT NOT NULL REFERENCES products (id)
);
CREATE TABLE subscriptions (
  id TEXT PRIMARY KEY,
  person_id TEXT NOT NULL REFERENCES people (id),
  box TEXT NOT NULL,
  status TEXT NOT NULL CHECK (status IN ('active', 'ended')),
  boxes_left_in_term INTEGER NOT NULL,
  exit_fee_charged INTEGER NOT NULL DEFAULT 0 CHECK (exit_fee_charged >= 0)
);
