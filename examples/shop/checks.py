import unittest

from shop.basket import Basket


class Checkout(unittest.TestCase):
    def test_discount_applies_to_the_whole_basket(self):
        basket = Basket(discount=25)
        basket.add(price=300, quantity=2)
        basket.add(price=200)
        self.assertEqual(basket.total(), 600)
