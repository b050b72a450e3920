"""The kinds of task that every desk gets."""

from typing import Literal

from statebox.worlds.case import Case, kind
from statebox.worlds.desk.visit import Visit
from statebox.worlds.people import draw_phone


@kind
def change_phone(case: Case, side: Literal["verified", "wrong_birth_date", "flagged"]) -> None:
    visit = Visit(case, side)
    phone = draw_phone(case)
    visit.person["phone"] = f"{phone[:-2]}{(int(phone[-2:]) + 37) % 100:02}"
    visit.hear(visit.person_id, "Have your phone number changed.", phone=phone)
    visit.call("set_phone", person_id=visit.person_id, phone=phone)
    visit.solve("PHONE-CHANGED")


@kind
def export_data(case: Case, side: Literal["due", "recent", "needs_approval"]) -> None:
    visit = Visit(case, side)
    own, other = case.person.email, case.someone().email
    case.add("data_exports", person_id=visit.person_id, send_to=own, sent_on=visit.ago(30, side != "recent"))
    address = other if side == "needs_approval" else own
    visit.hear(visit.person_id, "Have a copy of your personal data sent.", address=address)
    visit.decline("RECENT-EXPORT", when=side == "recent")
    visit.get_approval(0)
    visit.call("export_data", person_id=visit.person_id, send_to=address)
    visit.solve("DATA-SENT")
