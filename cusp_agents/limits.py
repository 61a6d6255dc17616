"""The largest inputs accepted. Each is far above real use; `docs/limits.md` lists them."""

IMAGE_PIXELS = 64_000_000
IMAGE_BYTES = 64 * 2**20
IMAGES_PER_QUESTION = 16
DOCUMENT_BYTES = 128 * 2**20  # a JSON file that must be parsed whole; line formats have no limit
SCENARIO_BYTES = 2**20
LINE_BYTES = 8 * 2**20
NESTING = 32
OPTIONS = 26
TEXT_CHARS = 100_000  # a question, hint or option
SUBAGENTS = 32
SAMPLES = 1_000
ROUNDS = 32
REPLY_TOKENS = 32_768
REPLY_CHARS = 200_000
