"""What a case is, and how it is drawn and made smaller. Nothing here does I/O."""
