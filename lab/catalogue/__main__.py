import sys
from pathlib import Path

from .markdown import pages

if len(sys.argv) != 2 or not Path(sys.argv[1]).is_dir():
    sys.exit("usage: python -m fedsiege.lab.catalogue FOLDER (the folder must exist)")
for file, page in pages().items():
    Path(sys.argv[1], file).write_text(page, encoding="utf-8")
