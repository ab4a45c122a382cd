"""The page for marking by hand, which ``labkit mark`` serves."""
