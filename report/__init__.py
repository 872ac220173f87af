"""Result records to console, JSON, JUnit and HTML."""
