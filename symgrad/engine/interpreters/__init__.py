"""Interpreters of lowered formulas: in closed form, at a point, in intervals and on every MDP."""
