"""Any OpenAI-compatible server, such as vLLM."""
