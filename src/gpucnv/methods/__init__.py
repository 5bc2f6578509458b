"""The choices of method."""
