"""What all backends that take tensors share: preprocessing, batching, activation, and reading scores and masks."""
