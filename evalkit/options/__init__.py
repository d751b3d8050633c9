"""How an option is declared, and the options that tasks share."""
