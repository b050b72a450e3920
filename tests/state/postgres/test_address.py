import pytest

from statebox.errors import InputError
from statebox.state.postgres.address import parse_address


@pytest.mark.parametrize(
    ("url", "password"),
    [
        ("postgresql://ann:p%40ss@db:5432/shop", "p@ss"),
        ("postgres://ann:p@ss/w?rd#@db:5432/shop", "p@ss/w?rd#"),
        (" POSTGRESQL+psycopg://ann:pass@db:5432/shop/\n", "pass"),
        ("postgresql://db:5432/other?user=ann&password=p@ss&dbname=shop", "p@ss"),
    ],
)
def test_a_url_in_any_spelling_names_its_clones_and_hides_its_password(url, password):
    address = parse_address(url)
    assert address.password == password
    assert f"{address}" == address.url(with_password=False) == "postgresql://ann@db:5432/shop"
    assert parse_address(address.of("clone").url()) == address.of("clone")
    assert address.hide(address.of("clone").url()) == "postgresql://ann:***@db:5432/clone"


@pytest.mark.parametrize(
    "url", ["mysql://ann:secret@db/shop", "postgresql://ann:secret@db", "postgresql://ann:secret/shop"]
)
def test_a_wrong_url_is_refused_without_being_shown(url):
    with pytest.raises(InputError, match="Write it as") as refusal:
        parse_address(url)
    assert "secret" not in str(refusal.value)
