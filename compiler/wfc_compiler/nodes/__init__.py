"""One module for each kind of node: its fields, its IR and its transitions. `wfc_compiler.ir` gathers them."""
