-- The shop's database in Postgres's own types.
CREATE TYPE ticket_status AS ENUM ('open', 'hold', 'solved');

CREATE TABLE orders (id text PRIMARY KEY, email text NOT NULL, status text NOT NULL,
                     address text NOT NULL, total_cents integer NOT NULL);
CREATE TABLE tickets (
    id        integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    order_id  text NOT NULL REFERENCES orders,
    status    ticket_status NOT NULL DEFAULT 'open',
    summary   text NOT NULL,
    opened_at timestamptz NOT NULL DEFAULT now()
);
CREATE TABLE refunds (
    id           serial PRIMARY KEY,
    ticket_id    integer NOT NULL REFERENCES tickets,
    amount_cents integer NOT NULL CHECK (amount_cents > 0)
);

INSERT INTO orders VALUES ('A-17', 'first@example.com', 'packing', '4 Oak Street', 5900);
INSERT INTO orders VALUES ('B-20', 'second@example.com', 'carrier_exception', '12 Mill Lane', 74500);
