"""The papers' data sets, protocols and figures, and their authors' programs. papers.py and consensus.py run them."""
