"""What a run writes: the spreadsheets, the feedback and the summaries."""
