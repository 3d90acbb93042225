"""The report page and pictures of clips."""
