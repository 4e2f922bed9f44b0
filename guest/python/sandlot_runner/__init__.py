"""Runs one Python job inside a sandbox. None of this is a security boundary."""
