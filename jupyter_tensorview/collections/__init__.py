"""Collections of tensors: the tree that a walk finds, and its snapshot."""
