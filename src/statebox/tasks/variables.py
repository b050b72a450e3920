"""Environment variables in a world's settings, so that no secret has to stand in the file."""

import os
import re
from collections.abc import Mapping
from urllib.parse import quote

from statebox.tasks.nodes import Node

_VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}|\$([A-Za-z_]\w*)")


def expanded(node: Node, text: str, variables: Mapping[str, str] = os.environ) -> str:
    """`${NAME}` must be set. A bare `$NAME` that is not set stays, unless it is all there is."""

    def value(found: re.Match[str]) -> str:
        name = found[1] or found[2]
        if not variables.get(name):
            if found[2] and found[0] != text:
                return found[0]
            raise node.error(f"the environment variable {name} is not set. Set it, or write the value here.")
        in_login = "://" in text[: found.start()] and "@" in text[found.end() :]
        return quote(variables[name], safe="") if in_login else variables[name]

    return _VARIABLE.sub(value, text)
