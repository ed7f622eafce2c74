"""What users get: the summary, and files in Zeek's and Suricata's formats."""
