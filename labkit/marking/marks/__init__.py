"""Points: partial credit, adjustments and the stored record."""
