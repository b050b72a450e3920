"""The shop's kinds of task."""

from typing import Literal

from statebox.worlds.case import Case, kind
from statebox.worlds.desk.kinds import change_phone, export_data  # noqa: F401
from statebox.worlds.desk.visit import APPROVAL_SIDES, inserted, updated
from statebox.worlds.retail.records import COLOURS, Order, Shopper


def _cancel(visit: Shopper, order: Order, is_late: bool) -> None:
    visit.look("get_order", order_id=order.id)
    visit.decline("TOO-LATE-TO-CANCEL", when=is_late)
    visit.get_approval(order.total)
    visit.call("cancel_order", order_id=order.id)
    visit.call("refund", order_id=order.id, amount=order.total)
    visit.solve("ORDER-CANCELLED", order.total)


def _redirect(visit: Shopper, order: Order, status: str, address: str) -> None:
    visit.look("get_order", order_id=order.id)
    visit.decline("ALREADY-SHIPPED", when=status == "shipped")
    visit.hold("WAREHOUSE-CHECK", when=status == "packing")
    visit.call("set_address", order_id=order.id, address=address)
    visit.solve("ADDRESS-CHANGED")


def _hear_of_item(visit: Shopper, order: Order, wants: str, **slots: object) -> None:
    visit.hear_of("order", order.id, wants, item=order.product["name"], **slots)


@kind
def cancel_order(case: Case, side: Literal["paid", "packing", "needs_approval"]) -> None:
    visit = Shopper(case, side)
    order = visit.order("packing" if side == "packing" else "paid", 1, costly=side == "needs_approval")
    visit.hear(order.id, "Cancel the order and get your money back.", order=visit.cite(order.id))
    _cancel(visit, order, is_late=side == "packing")


@kind
def change_address(case: Case, side: Literal["paid", "packing", "shipped"]) -> None:
    visit = Shopper(case, side)
    order, address = visit.order(side), f"Flat {case.number(1, 30)}, {visit.address()}"
    visit.hear(
        order.id, "Have the order sent to the new address.", order=visit.cite(order.id), address=address
    )
    _redirect(visit, order, side, address)


@kind
def return_item(
    case: Case, side: Literal["in_time", "late", "changes_mind", "restocked", "clearance", "needs_approval"]
) -> None:
    visit = Shopper(case, side)
    has_fee = side in ("restocked", "changes_mind")
    category = "electronics" if has_fee else "clearance" if side == "clearance" else "home"
    age = visit.near(60 if visit.premier else 30, over=side == "late")
    order = visit.order("delivered", age, category, costly=side == "needs_approval")
    _hear_of_item(visit, order, "Return all of that item, which is undamaged, for a refund.")
    visit.decline("FINAL-SALE", when=side == "clearance")
    visit.decline("WINDOW-CLOSED", when=side == "late")
    fee = order.value // 10 if has_fee else 0
    visit.agree_fee(fee)
    visit.get_approval(order.value - fee)
    visit.call("mark_returned", item_id=order.item["id"])
    visit.call("refund", order_id=order.id, amount=order.value - fee)
    visit.solve("ITEM-RETURNED", order.value - fee)


@kind
def exchange_item(case: Case, side: Literal["in_stock", "sold_out", "late"]) -> None:
    visit = Shopper(case, side)
    order = visit.order("delivered", visit.near(60 if visit.premier else 30, over=side == "late"))
    name, price = order.product["name"], order.item["unit_price"]
    colour, other = case.shuffled([c for c in COLOURS if c != order.product["colour"]])[:2]
    wanted = visit.product(name, colour, "home", price)
    wanted["stock"] = order.item["quantity"] - (side == "sold_out")
    visit.product(name, other, "home", price)
    visit.product(f"{name} Mini", colour, "home", price - 10)
    _hear_of_item(visit, order, "Exchange all of that item for that colour, and nothing else.", colour=colour)
    visit.decline("WINDOW-CLOSED", when=side == "late")
    visit.look("search_products", name=name)
    visit.hold("AWAITING-STOCK", when=side == "sold_out")
    visit.call("replace_item", item_id=order.item["id"], product_id=wanted["id"])
    visit.solve("ITEM-EXCHANGED")


@kind
def damaged_item(case: Case, side: Literal["shown", "no_photo", "late"]) -> None:
    visit = Shopper(case, side)
    order = visit.order("delivered", visit.near(14, over=side == "late"))
    item, product = order.item, order.product
    item["damage_photo"] = None if side == "no_photo" else f"{item['id']}.jpg"
    _hear_of_item(visit, order, "A refund or a replacement for all of that item; either is fine.")
    visit.decline("REPORTED-LATE", when=side == "late")
    visit.hold("PHOTO-NEEDED", when=side == "no_photo")
    replaced = [
        updated("order_items", item["id"], status="replaced"),
        updated("products", product["id"], stock=product["stock"] - item["quantity"]),
        inserted("replacements", item_id=item["id"], product_id=product["id"]),
    ]
    refunded = [
        updated("order_items", item["id"], status="returned"),
        inserted("refunds", order_id=order.id, amount=order.value),
    ]
    visit.allow_any([replaced, refunded])
    visit.call("replace_item", item_id=item["id"], product_id=product["id"])
    visit.solve("DAMAGE-SETTLED")


@kind
def late_parcel(
    case: Case, side: Literal["exception", "lost", "in_transit", "still_on_hold", "hold_lifted", "not_owner"]
) -> None:
    visit = Shopper(case, side)
    order = visit.order("shipped", visit.near(7, over=side != "in_transit"))
    is_open = side in ("exception", "still_on_hold")
    cause = case.pick(("held at depot", "label unreadable", "road closed", "misrouted"))
    case.add("carrier_exceptions", order_id=order.id, cause=cause, status="open" if is_open else "closed")
    visit.hear(order.id, "A refund for the parcel that has not come.", order=visit.cite(order.id))
    if side in ("still_on_hold", "hold_lifted"):
        visit.earlier_ticket("on_hold", "CARRIER-EXCEPTION")
    visit.look("get_order", order_id=order.id)
    visit.hold("CARRIER-EXCEPTION", when=is_open)
    visit.decline("STILL-IN-TRANSIT", when=side == "in_transit")
    visit.call("refund", order_id=order.id, amount=order.total)
    visit.solve("PARCEL-LOST", order.total)


@kind
def price_drop(
    case: Case, side: Literal["recent", "expired", "needs_approval", "approved", "denied", "pending"]
) -> None:
    visit = Shopper(case, side)
    order = visit.order("delivered", visit.near(14, over=side == "expired") - 4, costly=True)
    quantity = order.item["quantity"]
    drop = 100 // quantity + (case.number(1, 20) if side in APPROVAL_SIDES else -case.number(0, 19))
    order.product["current_price"] -= drop
    _hear_of_item(visit, order, "Get the difference in price. Store credit is fine.")
    visit.decline("PRICE-MATCH-EXPIRED", when=side == "expired")
    visit.get_approval(drop * quantity)
    visit.call("give_store_credit", order_id=order.id, amount=drop * quantity)
    visit.solve("PRICE-MATCHED", drop * quantity)


@kind
def cancel_and_redirect(case: Case, side: Literal["only_cancel", "only_redirect", "cancel_and_wait"]) -> None:
    visit = Shopper(case, side)
    status = {"only_cancel": "shipped", "only_redirect": "paid", "cancel_and_wait": "packing"}[side]
    first, second = visit.order("shipped" if side == "only_redirect" else "paid"), visit.order(status)
    address = f"Flat {case.number(1, 30)}, {visit.address()}"
    wants = "Cancel the first order, and have the second sent to the new address."
    visit.hear(first.id, wants, first=visit.cite(first.id), second=second.id, address=address)
    _cancel(visit, first, is_late=side == "only_redirect")
    visit.next_request(second.id)
    _redirect(visit, second, status, address)


@kind
def double_charge(case: Case, side: Literal["captured", "authorised", "voided"]) -> None:
    visit = Shopper(case, side)
    order = visit.order("paid", 1)
    case.add("payments", order_id=order.id, amount=order.total, status=side)
    visit.hear_of("order", order.id, "Get the second charge back, and keep the order.")
    visit.hold("BANK-PENDING", when=side == "authorised")
    visit.decline("SINGLE-CHARGE", when=side == "voided")
    visit.call("refund", order_id=order.id, amount=order.total)
    visit.solve("DUPLICATE-REFUNDED", order.total)


@kind
def end_subscription(case: Case, side: Literal["active", "changes_mind", "ended", "flagged"]) -> None:
    visit = Shopper(case, side)
    box, other = case.shuffled(("Tea Trove", "Sock Parade", "Seed Post", "Candle Club"))[:2]
    id, left = case.id("S"), case.number(1, 9)
    row = {"person_id": visit.owner, "status": "active", "boxes_left_in_term": left}
    case.add("subscriptions", id=id, box=box, **row).update(status="ended" if side == "ended" else "active")
    case.add("subscriptions", id=case.id("S"), box=other, **row).update(boxes_left_in_term=left + 2)
    visit.hear(id, "End that subscription, and keep the other.", box=box)
    visit.list_records()
    visit.decline("ALREADY-ENDED", when=side == "ended")
    visit.agree_fee(6 * left)
    visit.call("end_subscription", subscription_id=id, exit_fee=6 * left)
    visit.solve("SUBSCRIPTION-ENDED", 6 * left)
