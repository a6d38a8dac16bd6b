"""Shows treadid at work on simulated walkers.

terminal  `treadid demo`, which enrols a few walkers and names them on another day
web       `treadid demo --web`, which runs the real service and console
venue     the floor and the walkers that both use
"""
