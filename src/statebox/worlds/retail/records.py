"""The shop's starting rows."""

from msgspec import Struct

from statebox.state.change import Row
from statebox.worlds.desk.visit import TOWNS, Visit

COLOURS = ("Amber", "Fern", "Slate", "Plum", "Ivory")
_GOODS = {
    "home": ("Drowsy Quilt", "Puddle Rug", "Wobble Stool", "Nook Cushion", "Burrow Basket", "Dapple Vase"),
    "electronics": ("Hum Speaker", "Glow Lamp", "Whirr Blender", "Blink Camera", "Purr Heater"),
    "clearance": ("Odd Teapot", "Lastlight Lantern", "Remnant Throw", "Stray Clock"),
}
_STREETS = ("Thimble Row", "Marmalade Lane", "Pocketwatch Way", "Dormouse Close", "Teacup Hill")


class Order(Struct):
    id: str
    total: int
    value: int
    """Of the item that the request is about."""
    item: Row
    product: Row


class Shopper(Visit):
    def add_bystander_record(self) -> None:
        self.order("delivered", self.case.number(70, 200))

    def address(self) -> str:
        return f"{self.case.number(1, 240)} {self.case.pick(_STREETS)}, {self.case.pick(TOWNS)}"

    def product(self, name: str, colour: str, category: str, price: int) -> Row:
        row = {"name": name, "colour": colour, "category": category, "current_price": price}
        return self.case.add("products", id=self.case.id("G"), **row, stock=self.case.number(4, 40))

    def order(self, status: str, age: int = 0, category: str = "home", costly: bool = False) -> Order:
        """`age` counts the days since it was delivered, was due if shipped, or else was placed."""
        case, id = self.case, self.case.id("O")
        placed = -age - (4 if status in ("shipped", "delivered") else 0)
        quantity = case.number(1, 3)
        price = case.number(570, 690, 10) if costly else case.number(40, 130, 10)
        name, other_name = case.shuffled(self._names(category))[:2]
        product = self.product(name, case.pick(COLOURS), category, price)
        item = self._item(id, product, quantity)
        shipping = case.pick((0, 5, 8, 12))
        total = price * quantity + shipping
        if case.difficulty != "easy":
            other = self.product(other_name, case.pick(COLOURS), category, case.number(15, 60))
            total += self._item(id, other, 1)["unit_price"]
        case.add(
            "orders",
            id=id,
            person_id=self.owner,
            status=status,
            address=self.address(),
            shipping=shipping,
            placed_on=case.day(placed),
            due_on=case.day(placed + 4),
            delivered_on=case.day(-age) if status == "delivered" else None,
        )
        case.add("payments", order_id=id, amount=total, status="captured")
        return Order(id, total, price * quantity, item, product)

    def _names(self, category: str) -> list[str]:
        """A model number for each order keeps two orders' products apart."""
        model = self.case.id("")[-3:]
        return [f"{name} {model}" for name in _GOODS[category]]

    def _item(self, order_id: str, product: Row, quantity: int) -> Row:
        row = {"order_id": order_id, "product_id": product["id"], "unit_price": product["current_price"]}
        return self.case.add("order_items", id=self.case.id("I"), **row, quantity=quantity)
