"""Collective uncertainty for teams of vision-language models."""
