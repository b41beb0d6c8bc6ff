"""Starting a method of your own, and finding its faults."""
