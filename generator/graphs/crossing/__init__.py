"""Random changes to a pattern, which take it to both sides of guards that nobody wrote down."""
