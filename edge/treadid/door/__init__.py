"""Decides when a door opens, and drives what is wired to it.

The modules of this folder are the rules. They do no I/O and read no clock: the caller passes the
time in. Waits are in monotonic time, because a Pi has no calendar that survives a power cut. Only
end dates and grace periods go by the calendar.

    attempts    joins crossings and cards into attempts
    rules       gives each attempt its outcome. A new rule goes into `Door.judge`
    outcomes    the outcomes, and the light for each
    lockout     counts refusals, and stops someone who keeps trying
    alarms      tailgating, and a door that is held open or forced
    cards       a card's number as bits and as text

`equipment/` has all the I/O: relay, lights, door contact, card readers and panel. The rules never
import it. `service/doorkeeper.py` connects the two, and logs each outcome before it acts on it.
"""
