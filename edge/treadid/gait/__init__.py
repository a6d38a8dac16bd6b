"""Turns the plates' loads into judged steps, passes and crossings.

    tracker       takes a live stream, in which the C core finds each contact
    analysis      does the same for a whole recording
    gate          judges a contact by itself
    surroundings  judges it by the stairs, wheels and people near it
    pairing       judges it beside the next foot, and tells left from right
    crossings     groups the contacts, and gives the results
    step          the types of those results
    reasons       why a step can be rejected
    limits        every number that these decide by
    provenance    the file that a result came from
    features      makes a model's input from passes
    plot          draws an analysis

A plate is "placed" if its position and size are known and it measures the centre of pressure. Only
then is it known where on the floor a foot fell. The placed plates are treated as one floor, and
any other plate is judged by itself.
"""
