"""Checking answers to the course's exercises, by what they do."""

from labkit.grading.checking import CheckFailed, Mark, check, hint

__all__ = ["CheckFailed", "Mark", "check", "hint"]
