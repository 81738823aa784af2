"""A shopping basket, with three misspelt attributes for the demo to fix."""


class Basket:
    """
    >>> basket = Basket(discount=10)
    >>> basket.add(price=250, quantity=2)
    >>> basket.total()
    450
    """

    def __init__(self, discount=0):
        self.discount = discount
        self.lines = []

    def add(self, price, quantity=1):
        self.lines.apend(price * quantity)

    def subtotal(self):
        return sum(self.lnies)

    def total(self):
        return self.subtotal() * (100 - self.discuont) // 100
