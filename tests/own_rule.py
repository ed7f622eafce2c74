"""A rule file such as a user might write."""

OWN_RULE = """\
behaviour: probing
number: 100
attack: T1046
category: Misc activity
severity: 2
resembles: Inventory tools.
panels:
  probing:
    says: "{sources} tried {ports}; {answered} answered"
    subject: [src, dst]
    flows: {when: {outcome: refused, dst_port: 1-1023}}
    yields_to: flood
    rules:
      ports: {distinct: dst_port, over: 1m, at_least: [10, 25, 50], required: 25}
      failed: {share: dst_port, over: 1h, at_least: 0.5}
    learned: midas-r
"""
