"""One module for each format that can be imported."""

from ltm.memory_store.transfer.importers.base import Importer
from ltm.memory_store.transfer.importers.chatgpt import ChatGpt
from ltm.memory_store.transfer.importers.chatgpt_pasted import ChatGptPasted
from ltm.memory_store.transfer.importers.claude import Claude
from ltm.memory_store.transfer.importers.csv_table import CsvTable
from ltm.memory_store.transfer.importers.json_chats import JsonChats
from ltm.memory_store.transfer.importers.json_facts import JsonFacts
from ltm.memory_store.transfer.importers.letta import Letta
from ltm.memory_store.transfer.importers.ltm_json import LtmJson
from ltm.memory_store.transfer.importers.ltm_markdown import LtmMarkdown
from ltm.memory_store.transfer.importers.markdown import Markdown
from ltm.memory_store.transfer.importers.mcp_graph import McpGraph
from ltm.memory_store.transfer.importers.mem0 import Mem0
from ltm.memory_store.transfer.importers.memory_file import MemoryFile
from ltm.memory_store.transfer.importers.open_webui import OpenWebUi
from ltm.memory_store.transfer.importers.section_marks import SectionMarks
from ltm.memory_store.transfer.importers.text_list import TextList

IMPORTERS: tuple[type[Importer], ...] = (
    MemoryFile,
    LtmJson,
    ChatGpt,
    Claude,
    OpenWebUi,
    Letta,
    McpGraph,
    Mem0,
    JsonChats,
    JsonFacts,
    CsvTable,
    LtmMarkdown,
    ChatGptPasted,
    SectionMarks,
    Markdown,
    TextList,
)
"""The first that recognises a file reads it, so the particular formats come before the general ones."""
