"""The support desk that all five worlds have: people, tickets and approvals."""
