"""What is on the shelves, with one misspelt attribute for the demo to fix."""


def sold_out(counts):
    """
    >>> sold_out({"tea": 0, "jam": 4})
    ['tea']
    """
    return [name for name, count in counts.itmes() if count == 0]
