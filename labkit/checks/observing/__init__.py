"""Call an answer on a case, and note what it does. Nothing here knows the right result."""
