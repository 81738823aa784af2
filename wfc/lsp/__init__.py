"""The language server of `wfc lsp`. Every rule is the compiler's; this only finds the place and shows the answer."""
