"""Times `streamproto.chat` against the translators in LiteLLM and openai-agents."""

import os

# LiteLLM reads this during its import, and would otherwise download a price list.
os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
os.environ["OPENAI_AGENTS_DISABLE_TRACING"] = "1"
