from datetime import date

import pytest

from statebox import InputError
from statebox.suites.load import load_suite
from tests.shop import shop_with

STAMP = """
    from datetime import datetime

    @tool
    def stamp(db: Database) -> None:
        "Write the time."
        db.query("UPDATE orders SET address = :at WHERE id = 'A-17'", at=datetime.now().strftime("%s"))
"""


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d/%m/%Y %H:%M", "%B %d, %Y", "INV-%Y%m%d-1", "%m/%d/%y"])
def test_a_reference_that_writes_the_real_date_does_not_load(tmp_path, spelling):
    with pytest.raises(InputError, match=r"orders\.address"):
        load_suite(shop_with(tmp_path, "reference: [{stamp: {}}]", tools=STAMP % spelling))


def test_a_task_may_name_todays_date(tmp_path):
    task = f"reference: [{{set_address: {{order_id: A-17, address: {date.today()}}}}}]"
    assert list(load_suite(shop_with(tmp_path, task, tools=STAMP % "%Y")).tasks) == ["it"]
