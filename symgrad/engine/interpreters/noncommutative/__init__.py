"""The interpreter for all finite MDPs at once. Start with `normal_form.py`."""
