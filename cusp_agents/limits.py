"""The largest inputs accepted. Each is far above real use; `docs/data.md` lists them."""

IMAGE_PIXELS = 64_000_000
PHOTO_PIXELS = 256_000_000  # of a JPEG or a HEIC file; a phone's may have 200 million
TIFF_FRAMES = 1_000
IMAGE_SIDE = 65_535
IMAGE_BYTES = 64 * 2**20
IMAGES_PER_QUESTION = 16  # each page of a document is one
DOCUMENT_BYTES = 64 * 2**20  # a JSON file that must be parsed whole; line formats have no limit
DOCUMENT_VALUES = 4_000_000  # its commas and opening brackets, which bound the memory to parse it
ROW_GROUP_BYTES = 512 * 2**20  # of a Parquet file, uncompressed
SCENARIO_BYTES = 2**20
LINE_BYTES = 8 * 2**20
SKIPPED_LINE_BYTES = 64 * 2**20  # a longer line stops the reading, instead of being passed over
NESTING = 32
COLUMNS = 1_000
ID_CHARS = 200
OPTIONS = 26
FIELDS = 1_000  # of a structured answer
TEXT_CHARS = 100_000  # a question, hint or option
SUBAGENTS = 32
SAMPLES = 1_000
ROUNDS = 32
SWEEP_RUNS = 256
REPLY_TOKENS = 32_768
REPLY_CHARS = 200_000
