"""The locals or the value stack of a function that is being compiled."""
