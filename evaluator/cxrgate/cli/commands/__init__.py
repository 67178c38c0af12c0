"""A module for each command or family of commands. `main` imports them all."""
