"""People judging answers: what each is shown next, what they decided, and the spreadsheets that travel."""
