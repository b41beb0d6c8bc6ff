"""Every number that shapes a run. `--set SECTION.FIELD=VALUE` changes one.

The values here are the fall-backs; a task's presets in `catalog/presets.py` override them for each budget.
"""
