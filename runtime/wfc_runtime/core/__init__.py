"""Events go in; changes to commit and commands to carry out come out. No I/O and no clock."""
