"""Finds the parts of the page."""


def status(page):
    return page.locator(".heading .pill")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)
