"""What a test can differ in, and which of that a legal test can reach."""
