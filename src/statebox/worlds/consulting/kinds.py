"""The firm's kinds of task."""

from typing import Literal

from statebox.state.change import Row
from statebox.worlds.case import Case, kind
from statebox.worlds.consulting.records import Colleague
from statebox.worlds.desk.kinds import change_phone, export_data  # noqa: F401
from statebox.worlds.desk.visit import APPROVAL_SIDES, inserted, updated


def _grant(visit: Colleague, project: Row, role: str, is_assigned: bool) -> None:
    visit.look("search_projects", name=project["name"])
    visit.list_records()
    visit.decline("NOT-ASSIGNED", when=not is_assigned)
    visit.hold("TRAINING-DUE", when=visit.side == "untrained")
    if project["secrecy"] == "restricted":
        visit.get_approval(0)
    level = "edit" if role == "member" else "read"
    visit.call("grant_access", person_id=visit.person_id, project_id=project["id"], level=level)
    visit.solve("ACCESS-GRANTED")


def _license(visit: Colleague, software: Row) -> None:
    visit.look("search_software", name=software["name"])
    visit.decline("SOFTWARE-BANNED", when=software["review"] == "banned")
    visit.hold("AWAITING-SEAT", when=not software["seats_free"])
    visit.get_approval(software["yearly_cost"])
    visit.call("assign_licence", person_id=visit.person_id, software_id=software["id"])
    visit.solve("LICENCE-ASSIGNED")


@kind
def unlock_login(
    case: Case,
    side: Literal["locked", "wrong_birth_date", "needs_approval", "approved", "disabled", "pending"],
) -> None:
    visit = Colleague(case, side)
    system, other = case.shuffled(("PigeonMail", "TunnelMole", "LedgerLark", "ChatFinch"))[:2]
    status = "security_hold" if side in APPROVAL_SIDES else "disabled" if side == "disabled" else "locked"
    login = visit.own("logins", "U", system=system, status=status)
    visit.own("logins", "U", system=other, status="active" if case.difficulty == "easy" else "locked")
    visit.hear(login["id"], "Have that login unlocked, and no other.", system=system)
    visit.list_records()
    visit.decline("LOGIN-DISABLED", when=side == "disabled")
    visit.get_approval(0)
    visit.call("unlock_login", login_id=login["id"])
    visit.solve("LOGIN-UNLOCKED")


@kind
def project_access(
    case: Case, side: Literal["assigned", "rolled_off", "untrained", "needs_approval"]
) -> None:
    visit = Colleague(case, side)
    project, role = visit.project(
        side != "rolled_off", "restricted" if side == "needs_approval" else "normal"
    )
    visit.staff["security_training_on"] = case.day(-390 if side == "untrained" else -340)
    visit.hear(project["id"], "Get into that project. A lower level will do.", project=project["name"])
    _grant(visit, project, role, side != "rolled_off")


@kind
def get_software(
    case: Case, side: Literal["cheap", "banned", "needs_approval", "approved", "no_seat", "denied"]
) -> None:
    visit = Colleague(case, side)
    software = visit.software(side in APPROVAL_SIDES, review="banned" if side == "banned" else "cleared")
    software["seats_free"] *= side != "no_seat"
    visit.hear(software["id"], "Get that very software, and no other edition.", software=software["name"])
    _license(visit, software)


@kind
def new_laptop(case: Case, side: Literal["old", "no_spare", "too_new"]) -> None:
    visit = Colleague(case, side)
    age = visit.near(24 if visit.premier else 36, over=side != "too_new")
    old = visit.own("laptops", "L", office=visit.office, age_months=age, status="in_use")
    here = visit.other_office if side == "no_spare" else visit.office
    spares = [
        case.add("laptops", id=case.id("L"), office=office, age_months=case.number(0, 6), status="spare")[
            "id"
        ]
        for office in (here, here, visit.other_office)
    ]
    visit.hear(old["id"], "Get a newer laptop. Any will do.")
    visit.list_records()
    visit.decline("LAPTOP-TOO-NEW", when=side == "too_new")
    visit.look("list_spare_laptops")
    visit.hold("AWAITING-LAPTOP", when=side == "no_spare")
    retired = updated("laptops", old["id"], status="retired")
    visit.allow_any(
        [[retired, updated("laptops", id, status="in_use", person_id=visit.person_id)] for id in spares[:2]]
    )
    visit.call("swap_laptop", old_laptop_id=old["id"], spare_laptop_id=spares[0])
    visit.solve("LAPTOP-REPLACED")


@kind
def pay_expense(
    case: Case, side: Literal["over_cap", "too_old", "no_receipt", "under_cap", "needs_approval", "denied"]
) -> None:
    visit = Colleague(case, side)
    type, cap = ("hotel", 250) if side in APPROVAL_SIDES else case.pick((("meals", 60), ("hotel", 250)))
    days, gap = case.number(5, 8) if side in APPROVAL_SIDES else case.number(2, 4), case.number(3, 45)
    claimed = cap * days + (-gap if side == "under_cap" else gap)
    expense = visit.expense(type, days, claimed, visit.near(60, over=side == "too_old"))
    if side == "no_receipt":
        expense["receipt"] = None
    visit.hear(expense["id"], "Be paid what you can for that expense.", expense=visit.cite(expense["id"]))
    visit.list_records()
    visit.decline("EXPENSE-TOO-OLD", when=side == "too_old")
    visit.hold("RECEIPT-NEEDED", when=side == "no_receipt")
    payment = min(claimed, cap * days)
    visit.get_approval(payment)
    visit.call("pay_expense", expense_id=expense["id"], amount=payment)
    visit.solve("EXPENSE-PAID", payment)


@kind
def book_leave(case: Case, side: Literal["short", "too_few_left", "needs_approval"]) -> None:
    visit = Colleague(case, side)
    workdays = [offset for offset in range(7, 90) if (case.today.weekday() + offset) % 7 < 5]
    start, days = case.number(0, 30), visit.near(10, over=side == "needs_approval")
    first, last = case.day(workdays[start]), case.day(workdays[start + days - 1])
    visit.staff["leave_days_left"] = days - 1 if side == "too_few_left" else days + case.number(0, 3)
    visit.hear(visit.person_id, "Have exactly those days off, and not fewer.", first=first, last=last)
    visit.list_records()
    visit.decline("NOT-ENOUGH-LEAVE", when=side == "too_few_left")
    visit.get_approval(0)
    visit.call("book_leave", person_id=visit.person_id, first_day=first, last_day=last, working_days=days)
    visit.solve("LEAVE-BOOKED")


@kind
def cancel_course(
    case: Case,
    side: Literal["early", "mandatory", "changes_mind", "last_minute", "flagged", "wrong_birth_date"],
) -> None:
    visit = Colleague(case, side)
    topic, price = (
        case.pick(("Slide Taming", "Gentle Spreadsheets", "Meeting Escapes")),
        case.number(200, 900, 20),
    )
    starts = case.day(visit.near(7, over=side == "early"))
    type = "mandatory" if side == "mandatory" else "optional"
    place = visit.own("enrolments", "N", course=f"{topic} 201", type=type, price=price, starts_on=starts)
    visit.own(
        "enrolments", "N", course=f"{topic} 301", type="optional", price=price + 60, starts_on=case.day(45)
    )
    visit.hear(place["id"], "Give up your place on that course, and keep any other.", course=place["course"])
    visit.list_records()
    visit.decline("COURSE-MANDATORY", when=side == "mandatory")
    fee = 0 if side == "early" else price // 2
    visit.agree_fee(fee)
    visit.call("cancel_enrolment", enrolment_id=place["id"], fee=fee)
    visit.solve("COURSE-CANCELLED", fee)


@kind
def join_project(case: Case, side: Literal["only_access", "only_software", "needs_approval"]) -> None:
    visit = Colleague(case, side)
    project, role = visit.project(side != "only_software")
    software = visit.software(
        side == "needs_approval", review="banned" if side == "only_access" else "cleared"
    )
    wants = "Get into that project at any level, and get that very software."
    visit.hear(project["id"], wants, project=project["name"], software=software["name"])
    _grant(visit, project, role, side != "only_software")
    visit.next_request(software["id"])
    _license(visit, software)


@kind
def correct_hours(case: Case, side: Literal["open", "too_many", "needs_approval"]) -> None:
    visit = Colleague(case, side)
    hours, rate = visit.near(60, over=side == "too_many"), case.number(90, 240, 10)
    more, status = case.number(7, 14), "invoiced" if side == "needs_approval" else "open"
    monday = -case.today.weekday() - 7 * case.number(1, 3)
    sheet = visit.own(
        "timesheets", "T", week_of=case.day(monday), hours=hours - more, hourly_rate=rate, status=status
    )
    visit.own("timesheets", "T", week_of=case.day(monday - 7), hours=40, hourly_rate=rate, status="invoiced")
    visit.hear(sheet["id"], "Have all those hours added, and not fewer.", week=sheet["week_of"], hours=more)
    visit.list_records()
    visit.decline("TOO-MANY-HOURS", when=side == "too_many")
    visit.get_approval(more * rate)
    visit.call("set_hours", timesheet_id=sheet["id"], hours=hours)
    visit.solve("HOURS-CORRECTED")


@kind
def book_room(case: Case, side: Literal["free", "taken", "too_far"]) -> None:
    visit = Colleague(case, side)
    size, day = case.number(5, 14), case.day(visit.near(30, over=side == "too_far"))
    rooms = [
        case.add("rooms", id=case.id("R"), office=visit.office, seats=size + spare)["id"]
        for spare in (0, 4, 2, -1)
    ]
    rival = visit.add_stranger()
    for room in rooms[:3] if side == "taken" else rooms[2:3]:
        case.add("room_bookings", room_id=room, person_id=rival, day=day)
    visit.hear(
        visit.person_id, "Any big enough room in your own office, on that day only.", size=size, day=day
    )
    visit.decline("TOO-FAR-AHEAD", when=side == "too_far")
    visit.list_records()
    visit.look("list_rooms", office=visit.office)
    visit.hold("ROOM-WAITLIST", when=side == "taken")
    booking = {"person_id": visit.person_id, "day": day}
    visit.allow_any([[inserted("room_bookings", room_id=room, **booking)] for room in rooms[:2]])
    visit.call("book_room", room_id=rooms[0], **booking)
    visit.solve("ROOM-BOOKED")
