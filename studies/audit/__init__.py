"""A defense's worst case: tune it, search for the attack that hurts most, and confirm that one."""
