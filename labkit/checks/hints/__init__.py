"""Help that needs the live answer: the line at fault, an edit that mends it, a picture."""
