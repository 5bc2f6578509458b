"""Tables in, tables out: frequencies, families and comparisons."""
