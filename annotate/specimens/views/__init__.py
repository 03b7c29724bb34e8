"""Every page here needs the reviewer's role."""
