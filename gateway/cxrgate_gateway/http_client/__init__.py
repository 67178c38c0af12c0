"""What every backend that speaks HTTP shares: the connection, and what an error response means."""
