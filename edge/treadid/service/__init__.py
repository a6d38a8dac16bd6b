"""The daemon behind `treadid run`.

A crossing passes through three modules, each on a thread of its own:

    acquisition     reads the plates, and makes passes of the samples
    daemon          has the recogniser decide on each pass. It also starts everything else
    doorkeeper      has `door/rules.py` judge the attempt, logs the outcome, and works the relay

The others stand beside that path:

    equipment       keeps the card reader, the panel and the door contact connected
    enrolment       takes crossings away from the door while someone enrols in the console
    housekeeping    templates, retention, backups and other chores
    faults          what is wrong now
    messages        an event as JSON, which `broadcast` sends to the console and `mqtt` to a broker
    home_assistant  the entities that MQTT announces
    lifecycle       threads, signals and systemd
"""
