"""Where memory is kept. `base.py` is what a back end implements."""
