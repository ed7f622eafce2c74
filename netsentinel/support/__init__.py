"""What any part may need, without numba: errors, words, times, private addresses, threads and files."""
