"""Reports on a run: a LaTeX document, one HTML page, or a Markdown page of errata."""
