"""What the gateway and the evaluator share. It imports neither, and its modules are private."""
