"""Marrowhisk Advisory, a made-up consulting firm, at its desk for IT and staff support."""
