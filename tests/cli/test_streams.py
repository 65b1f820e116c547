import os
import subprocess
import sys

PROGRAM = """
import sys
from fedsiege.cli.streams import protect_streams
protect_streams()
print("a" * 100_000, "\\u00e9", flush=True)
print("more", file=sys.stderr)
open(sys.argv[1], "w").close()
"""


def test_a_command_goes_on_when_nobody_reads_what_it_prints(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-P", "-c", PROGRAM, tmp_path / "ended"]
    env = os.environ | {"PYTHONIOENCODING": "ascii"}

    status = subprocess.call(command, stdout=writer, stderr=writer, env=env)
    os.close(writer)

    assert status == 0 and (tmp_path / "ended").exists()
