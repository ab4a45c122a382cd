"""The figures, flashcards and study of the practice chapter."""
