"""The jaxpr front end: from equations to the structured SSA model."""
