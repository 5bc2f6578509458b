"""What every run does, whatever the method."""
