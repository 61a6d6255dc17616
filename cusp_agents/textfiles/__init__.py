"""Reading text files as people save them: any usual encoding, any line ending, within limits."""

from cusp_agents.textfiles.json_values import JsonLine, json_document, json_lines
from cusp_agents.textfiles.lines import Line, text_lines

__all__ = ["JsonLine", "Line", "json_document", "json_lines", "text_lines"]
