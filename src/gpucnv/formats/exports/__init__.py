"""Writing a result in the formats that other tools read."""
