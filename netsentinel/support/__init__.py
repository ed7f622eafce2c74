"""What any part may need, and nothing about networks: errors, words, threads and files."""
