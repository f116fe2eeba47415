"""Printers of results: terminal text, JSON and notebook Markdown. `derive.output.report` writes documents."""
