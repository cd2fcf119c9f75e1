"""What is written for people: the repro, the issue, JUnit XML and the HTML page."""
