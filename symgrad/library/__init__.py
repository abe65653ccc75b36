"""What symgrad knows of RL: named updates, a split of mixed partials, and small MDPs."""
