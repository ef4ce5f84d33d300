"""The files in which a Hugging Face dataset describes itself."""
