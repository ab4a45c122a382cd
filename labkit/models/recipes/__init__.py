"""How each pinned model is built and trained, and the stored studies that vary them."""
