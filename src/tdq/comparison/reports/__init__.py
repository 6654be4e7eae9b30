"""A comparison for people, spreadsheets and CI servers."""
