"""What a report's charts show, as plain data. The page and `--plots` each draw them."""
