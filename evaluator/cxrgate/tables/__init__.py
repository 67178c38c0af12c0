"""Reading and writing the tables that users bring: one reader serves every command."""
