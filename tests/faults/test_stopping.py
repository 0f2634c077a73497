import subprocess
import sys

PROGRAM = """
import sys, threading, time
from loadstone.core.stopping import Stop, StoppedError

def work():
    try:
        with stop.breaking():
            while is_endless:
                time.sleep(0.001)
    except StoppedError:
        print("stopped")

for is_endless in (False, True):
    stop, thread = Stop(), threading.Thread(target=work)
    thread.start()
    while is_endless and thread.is_alive():
        time.sleep(0.05)
        stop.break_off()
    thread.join()
    sys.setprofile(lambda *_: None)
    (lambda: print("profiled"))()
    sys.setprofile(None)
"""


def test_work_that_may_be_broken_off_leaves_the_interpreter_sound():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True, timeout=60)
    assert done.stdout.split() == ["profiled", "stopped", "profiled"]
