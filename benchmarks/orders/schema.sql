CREATE TABLE orders (id INTEGER PRIMARY KEY, status TEXT NOT NULL, address TEXT NOT NULL);

WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 1000)
INSERT INTO orders SELECT n, 'packing', n || ' Oak Street' FROM numbers;
