"""Any source of labelled videos to one clip table."""
