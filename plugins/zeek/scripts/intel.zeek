##! Reads NetSentinel's flagged hosts as intelligence. Loading the package does not load this.

@load frameworks/intel/seen
@load frameworks/intel/removal

redef Intel::read_files += {"/var/log/netsentinel-zeek/flagged.intel"};
