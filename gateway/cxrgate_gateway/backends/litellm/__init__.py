"""Hosted providers, through LiteLLM."""
