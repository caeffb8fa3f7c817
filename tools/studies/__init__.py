"""One-off studies. Each answers one question, and writes its figures to a file in results/ for the site."""
