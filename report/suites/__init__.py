"""Reports on a suite itself: its audit and its coverage."""
