"""Classes: their table, their names, and mapping one numbering to another."""
