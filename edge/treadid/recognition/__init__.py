"""Names the walker of a crossing from the people in the gallery, and enrols people into it.

`recogniser.Recogniser` is the way in. A crossing reaches its decision through three modules:

1. `probes` embeds each pass, and joins the steps of the crossing into its probe.
2. `roster` finds the people whose templates score highest. `scoring/scorer.py` explains the score.
3. `decider`, which calls those two, holds the best score to its threshold and gives the `Decision`.
"""
