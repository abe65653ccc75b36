"""The rules of inference, and the decision procedures that their side conditions use.

Start with `rules.py`. A verdict rests on this package and those below it, and on no search.
"""
