"""The model that comes with treadid, which `shipped` rebuilds from public data.

Its network and training are in recipes/default/.
"""
