"""From a bundle to what is sent: an issue in Markdown, a page and an archive."""
