"""Records a working tree with git, in a store of its own, and puts it back."""
