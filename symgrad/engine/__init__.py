"""From a formula to its value: lowering, unfolding, case splits and the interpreters."""
