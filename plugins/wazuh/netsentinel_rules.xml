<!-- Wazuh's own rule 86601 gives every EVE alert level 3. These give NetSentinel's the level of their severity. -->
<group name="ids,netsentinel,">

  <rule id="119000" level="5">
    <if_sid>86601</if_sid>
    <field name="alert.signature">^NetSentinel</field>
    <description>$(alert.signature): $(src_ip) to $(dest_ip)</description>
  </rule>

  <rule id="119001" level="12">
    <if_sid>119000</if_sid>
    <field name="alert.severity">^1$</field>
    <description>$(alert.signature): $(src_ip) to $(dest_ip)</description>
  </rule>

  <rule id="119002" level="10">
    <if_sid>119000</if_sid>
    <field name="alert.severity">^2$</field>
    <description>$(alert.signature): $(src_ip) to $(dest_ip)</description>
  </rule>

  <rule id="119003" level="7">
    <if_sid>119000</if_sid>
    <field name="alert.severity">^3$</field>
    <description>$(alert.signature): $(src_ip) to $(dest_ip)</description>
  </rule>

</group>
