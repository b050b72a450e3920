"""Trials on clones of a Postgres database. Only `address` and `programs` import without psycopg."""
