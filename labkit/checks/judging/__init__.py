"""Compare what an answer did with what the reference and each mistake do. It runs no answer."""
