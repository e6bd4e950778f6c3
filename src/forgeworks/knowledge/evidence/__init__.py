"""RegisterOS: a timeline of evidence drawn from the log, and the check that neither has been tampered with."""
