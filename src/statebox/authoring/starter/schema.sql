CREATE TABLE members (
    id      TEXT PRIMARY KEY,
    name    TEXT NOT NULL,
    plan    TEXT NOT NULL CHECK (plan IN ('basic', 'plus')),
    overdue INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE credits (
    id           INTEGER PRIMARY KEY,
    member_id    TEXT NOT NULL REFERENCES members (id),
    amount_cents INTEGER NOT NULL CHECK (amount_cents > 0)
);

INSERT INTO members (id, name, plan) VALUES ('M-1', 'First Member', 'basic'), ('M-2', 'Second Member', 'plus');
