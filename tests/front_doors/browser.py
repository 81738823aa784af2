"""Finds the parts of the page."""


def status(page):
    return page.locator(".heading .pill")


def link(page, name):
    return page.get_by_role("link", name=name, exact=True)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)
