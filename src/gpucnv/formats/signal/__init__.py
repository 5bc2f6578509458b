"""Reading signal: a file is opened as a source, read as a piece, joined to the others and stored."""
