"""What every outside benchmark needs: an environment of its own, workers in it, and a fingerprint.

`serving` and `tables` run inside the workers, so they import the standard library alone.
"""
