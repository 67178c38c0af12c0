"""Models that speak OpenAI's chat completions, directly or through LiteLLM."""
