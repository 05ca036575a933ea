"""One blocked pass over a tensor, where its values live."""
