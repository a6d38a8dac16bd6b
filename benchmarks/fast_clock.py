"""Runs `treadid` under a clock that goes faster and is set to another day.

python -m benchmarks.fast_clock SPEED CALENDAR_S MONOTONIC_S ARGUMENTS...

The calendar reads CALENDAR_S when the system's monotonic clock reads MONOTONIC_S. Nothing else of
treadid is changed, so by this clock all its work takes SPEED times as long.
"""

import runpy
import sys
import threading
import time

speed, calendar_s, monotonic_s = map(float, sys.argv[1:4])
del sys.argv[1:4]
real_monotonic, real_sleep, real_wait = time.monotonic, time.sleep, threading.Condition.wait

# pyserial makes it a class attribute, where a plain function would become a method.
time.monotonic = staticmethod(lambda: speed * (real_monotonic() - monotonic_s))
time.time = lambda: calendar_s + time.monotonic()
time.sleep = lambda seconds: real_sleep(seconds / speed)
threading.Condition.wait = lambda self, timeout=None: real_wait(self, timeout and timeout / speed)
if "queue" in sys.modules:
    sys.modules["queue"].time = time.monotonic
runpy.run_module("treadid", run_name="__main__", alter_sys=True)
