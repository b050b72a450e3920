database: live.sql
tools: tools.py
