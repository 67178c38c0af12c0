"""Imports LiteLLM with everything that would reach the network, the log or the terminal switched off."""

import logging
import os

os.environ.update(
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True",
    # In any other mode, some versions load a .env file from the working directory.
    LITELLM_MODE="PRODUCTION",
    HF_HUB_DISABLE_TELEMETRY="1",
)
# Somebody who wants an instance's role for Bedrock can say so, with `false`.
os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")

import litellm
import openai
from litellm.llms.custom_httpx.http_handler import AsyncHTTPHandler

litellm.telemetry = False
litellm.suppress_debug_info = True
litellm.turn_off_message_logging = True
litellm.disable_hf_tokenizer_download = True
litellm.disable_token_counter = True
# Its messages quote requests.
for name in ("LiteLLM", "LiteLLM Router", "LiteLLM Proxy"):
    logging.getLogger(name).disabled = True

__all__ = ["AsyncHTTPHandler", "litellm", "openai"]
