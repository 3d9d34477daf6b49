"""What becomes of results: text, JSON, files and plots."""
