##! Raises NetSentinel's alerts as notices, so that the site's notice policy applies.

@load base/frameworks/cluster
@load base/frameworks/input
@load base/frameworks/notice

module NetSentinel;

export {
	redef enum Notice::Type += {
		Anomaly,
		Background,
		Beacon,
		Dns_Tunnel,
		Flood,
		Host_Sweep,
		Long_Connection,
		Password_Guessing,
		Port_Scan,
		Spreading,
		Upload,
		Test,
		## A behaviour from the site's own rules, unless it is added to this list.
		Other,
	};

	## The file of a NetSentinel output with ``format: notice-json``.
	const alerts = "/var/log/netsentinel-zeek/notices.json" &redef;
}

type Line: record {
	text: string;
};

type Known: record {
	note: Notice::Type;
};

type Alert: record {
	msg: string;
	sub: string;
	uid: string;
	proto: string;
	n: count;
	src: addr &optional;
	dst: addr &optional;
	p: count &optional;
};

event NetSentinel::read_line(description: Input::EventDescription,
    kind: Input::Event, text: string)
	{
	local parsed = from_json(text, Alert);
	if ( ! parsed$valid )
		{
		Reporter::warning(fmt("%s has a line that is not a NetSentinel alert",
		    alerts));
		return;
		}

	local alert = parsed$v as Alert;
	local known = from_json(text, Known);
	local note: Notice::Type = Other;
	if ( known$valid )
		note = ( known$v as Known )$note;

	# "incident ID" suppresses an alert that is written twice.
	local incident = split_string1(alert$sub, /:/)[0];
	local info = Notice::Info($note=note, $msg=alert$msg, $sub=alert$sub,
	    $uid=alert$uid, $n=alert$n, $identifier=incident);
	if ( alert?$src )
		info$src = alert$src;
	if ( alert?$dst )
		info$dst = alert$dst;
	if ( alert?$p )
		info$p = count_to_port(alert$p, alert$proto == "tcp" ? tcp : udp);
	NOTICE(info);
	}

event zeek_init()
	{
	if ( Cluster::is_enabled() && Cluster::local_node_type() != Cluster::MANAGER )
		return;

	# Only the raw reader follows a rotated file. It begins at the end, so a restart repeats nothing.
	local from_end: table[string] of string = {["offset"] = "-1"};
	Input::add_event(Input::EventDescription($source=alerts, $name="netsentinel",
	    $reader=Input::READER_RAW, $mode=Input::STREAM, $config=from_end,
	    $fields=Line, $want_record=F, $ev=NetSentinel::read_line));
	}
