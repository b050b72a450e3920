"""tau2-bench, run from the user's checkout.

The modules in `worker` run beside tau2's code, in its environment. The others never import it.
"""
