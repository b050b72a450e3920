"""A Postgres URL, kept so that showing it never shows its password."""

import re
from urllib.parse import quote, unquote

from msgspec import Struct

from statebox.errors import InputError

# People paste passwords with @, / and ? unescaped, so the login runs to the last @ before any query.
_URL = re.compile(
    r"postgres(?:ql)?(?:\+\w+)?://(?P<rest>.*?)(?:\?(?P<query>[a-z_]+=.*))?", re.IGNORECASE | re.DOTALL
)
_HOST = re.compile(r"(\[[^\]]*\]|[^:]*)(:\d*)?")
_KEY_PASSWORD = "sslpassword="
_EXAMPLE = "postgresql://USER:PASSWORD@HOST:5432/DATABASE"


class Address(Struct, frozen=True):
    user: str
    password: str
    hosts: str
    database: str
    options: tuple[str, ...]
    """Each `name=value` of the query, as written."""

    def __repr__(self) -> str:
        return self._spelt(quote(self.user, safe=""), ())

    def url(self, with_password: bool = True) -> str:
        login = quote(self.user, safe="")
        if with_password and self.password:
            login += f":{quote(self.password, safe='')}"
        shown = (option for option in self.options if with_password or not option.startswith(_KEY_PASSWORD))
        return self._spelt(login, tuple(shown))

    @property
    def key_password(self) -> str | None:
        """The option that unlocks the client's certificate, as a line of a service file."""
        return next((unquote(option) for option in self.options if option.startswith(_KEY_PASSWORD)), None)

    def of(self, database: str) -> "Address":
        """Another database on the same server."""
        return Address(self.user, self.password, self.hosts, database, self.options)

    def hide(self, text: str) -> str:
        for secret in filter(None, (quote(self.password, safe=""), self.password)):
            text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", "***", text)
        return text

    def _spelt(self, login: str, options: tuple[str, ...]) -> str:
        path = f"{login}{'@' if login else ''}{self.hosts}/{quote(self.database, safe='')}"
        return f"postgresql://{path}{'?' if options else ''}{'&'.join(options)}"


def parse_address(url: str) -> Address:
    parts = _URL.fullmatch(url.strip())
    if parts is None:
        raise InputError(f"this is not a Postgres URL. Write it as {_EXAMPLE}.")
    login, _, place = parts["rest"].rpartition("@")
    user, _, password = login.partition(":")
    hosts, _, database = place.partition("/")
    named = {"user": user, "password": password, "dbname": database.rstrip("/?")}
    options = []
    for option in filter(None, (parts["query"] or "").split("&")):
        name, _, value = option.partition("=")
        # Left in the query, `dbname` would lead the URL of every clone back to the source.
        if unquote(name) in named:
            named[unquote(name)] = value
        else:
            options.append(option)
    if not named["dbname"] or not all(map(_HOST.fullmatch, hosts.split(","))):
        raise InputError(f"the URL needs a host, a port in digits and a database. Write it as {_EXAMPLE}.")
    user, password, database = map(unquote, named.values())
    return Address(user, password, hosts, database, tuple(options))
