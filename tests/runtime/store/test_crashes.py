import subprocess
import sys


def test_kill_9_under_load_breaks_no_promise(request):
    """The short form. `python -m bench.crashes` makes 200 rounds."""
    command = [sys.executable, "-m", "bench.crashes", "--rounds", "3"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=request.config.rootpath)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "kills: 3" in done.stdout and "confirmed runs" in done.stdout
