"""Sales tax, with one misspelt attribute for the demo to fix."""


def rate(country):
    """
    >>> rate("fr")
    20
    """
    return {"DE": 19, "FR": 20}[country.uper()]
