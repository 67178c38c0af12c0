"""What all backends that speak OpenAI's chat completions share."""
